"""Add the table in which a deferred call and its `complete` command meet."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "runkeel_completions",
        sa.Column("tenant", sa.Text(), primary_key=True),
        sa.Column("idempotency_key", sa.Text(), primary_key=True),
        sa.Column("run", sa.BigInteger(), nullable=True),
        sa.Column("call", sa.Text(), nullable=True),
        sa.Column("content_hash", sa.Text(), nullable=True),
        sa.Column("early", sa.Text(), nullable=True),
        sa.Column("early_since", sa.BigInteger(), nullable=True),
    )
    is_early = sa.text("early_since IS NOT NULL")
    op.create_index(
        "runkeel_completions_early",
        "runkeel_completions",
        ["tenant", "early_since"],
        postgresql_where=is_early,
        sqlite_where=is_early,
    )
    op.add_column("runkeel_dead_letters", sa.Column("idempotency_key", sa.Text(), nullable=True))
