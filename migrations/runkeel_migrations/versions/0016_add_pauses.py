"""Keep operators' pauses, and the names of the tools that can be paused."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

IS_IN_FORCE = sa.text("resumed_at IS NULL")


def upgrade() -> None:
    op.create_table(
        "runkeel_pauses",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("pause_id", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text()),
        sa.Column("agent_version", sa.Text()),
        sa.Column("tool", sa.Text()),
        sa.Column("paused_at", sa.BigInteger(), nullable=False),
        sa.Column("paused_by", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("reply_tenant", sa.Text(), nullable=False),
        sa.Column("command_id", sa.Text()),
        sa.Column("confirmed_at", sa.BigInteger()),
        sa.Column("resumed_at", sa.BigInteger()),
        sa.Column("resumed_by", sa.Text()),
        sa.Column("resume_reason", sa.Text()),
        sqlite_autoincrement=True,
    )
    op.create_index("runkeel_pauses_name", "runkeel_pauses", ["tenant", "pause_id"], unique=True)
    op.create_index(
        "runkeel_pauses_in_force",
        "runkeel_pauses",
        ["id"],
        postgresql_where=IS_IN_FORCE,
        sqlite_where=IS_IN_FORCE,
    )
    op.create_table("runkeel_tool_names", sa.Column("name", sa.Text(), primary_key=True))
