"""Add the tables that consoles share: their logins, and the decisions that they have sent."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.create_table(
        "runkeel_logins",
        sa.Column("cookie_sha256", sa.Text(), primary_key=True),
        sa.Column("user_name", sa.Text(), nullable=False),
        sa.Column("proof", sa.Text(), nullable=False),
        sa.Column("ends_at", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "runkeel_sent_decisions",
        sa.Column("command_id", sa.Text(), primary_key=True),
        sa.Column("wait", sa.Text(), nullable=False),
        sa.Column("run", sa.BigInteger(), nullable=False),
        sa.Column("sender", sa.Text(), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("is_edit", sa.Boolean(), nullable=False, server_default=sa.text("false")),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("typed", sa.Text(), nullable=True),
        sa.Column("sent_at", sa.BigInteger(), nullable=False),
        sa.Column("on_broker", sa.Boolean(), nullable=False, server_default=sa.text("false")),
        sa.Column("refusal", sa.Text(), nullable=True),
        sa.Column("seen_at", sa.BigInteger(), nullable=True),
    )
    op.create_index("runkeel_sent_decisions_wait", "runkeel_sent_decisions", ["wait"])
    op.create_index("runkeel_sent_decisions_run", "runkeel_sent_decisions", ["run"])
    unseen = sa.text("seen_at IS NULL")
    op.create_index(
        "runkeel_sent_decisions_unseen",
        "runkeel_sent_decisions",
        ["sender", "sent_at"],
        postgresql_where=unseen,
        sqlite_where=unseen,
    )
