"""Keep what is learned about a call after its first answer: failures, threads and late effects."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    failures = sa.Column("failures", sa.Integer(), nullable=False, server_default=sa.text("0"))
    op.add_column("runkeel_keys", failures)
    op.add_column("runkeel_sessions", sa.Column("late_effects", sa.Text(), nullable=True))
    op.create_table(
        "runkeel_stray_attempts",
        sa.Column("run", sa.BigInteger(), primary_key=True),
        sa.Column("call", sa.Text(), primary_key=True),
        sa.Column("attempt", sa.Integer(), primary_key=True),
        sa.Column("alive_until", sa.BigInteger(), nullable=False),
    )
