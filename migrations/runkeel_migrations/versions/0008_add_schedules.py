"""Keep schedules, the record of each, and which version of a module decides them."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "runkeel_schedules",
        sa.Column("tenant", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("definition", sa.Text()),
        sa.Column("fingerprint", sa.Text()),
        sa.Column("paused", sa.Boolean(), nullable=False, server_default=sa.text("false")),
        sa.Column("next_at", sa.BigInteger()),
        sa.Column("last_tick", sa.BigInteger()),
        sa.Column("last_outcome", sa.Text()),
        sa.Column("last_run_id", sa.Text()),
    )
    op.create_index("runkeel_schedules_next", "runkeel_schedules", ["next_at"])
    op.create_table(
        "runkeel_schedule_records",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("until", sa.BigInteger()),
        sa.Column("identity", sa.Text()),
        sa.Column("by", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("run_id", sa.Text()),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "runkeel_schedule_records_name", "runkeel_schedule_records", ["tenant", "name", "id"]
    )
    op.create_index(
        "runkeel_schedule_records_identity", "runkeel_schedule_records", ["identity"], unique=True
    )
    op.create_table(
        "runkeel_schedule_sets",
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("in_force", sa.Boolean(), nullable=False, server_default=sa.text("false")),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
    )
