"""List one tenant's runs quickly, and keep the bookmarks of durable listeners in embedded mode."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

INDEXES = [
    ("runkeel_runs_tenant", ["tenant", "id", "created_at", "agent"], "agent <> ''"),
    ("runkeel_runs_stopped", ["tenant", "id", "code"], "code IS NOT NULL"),
]


def upgrade() -> None:
    for name, columns, where in INDEXES:
        condition = sa.text(where)
        op.create_index(
            name, "runkeel_runs", columns, postgresql_where=condition, sqlite_where=condition
        )
    op.create_table(
        "runkeel_bookmarks",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("held_until", sa.BigInteger(), nullable=False, server_default=sa.text("0")),
    )
