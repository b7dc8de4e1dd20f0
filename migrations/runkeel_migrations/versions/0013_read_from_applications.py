"""List one tenant's runs quickly, and keep the bookmarks of durable listeners in embedded mode."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_index("runkeel_runs_tenant", "runkeel_runs", ["tenant", "id", "created_at", "agent"])
    has_code = sa.text("code IS NOT NULL")
    op.create_index(
        "runkeel_runs_stopped",
        "runkeel_runs",
        ["tenant", "id", "code"],
        postgresql_where=has_code,
        sqlite_where=has_code,
    )
    op.create_table(
        "runkeel_bookmarks",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("held_until", sa.BigInteger(), nullable=False, server_default=sa.text("0")),
    )
