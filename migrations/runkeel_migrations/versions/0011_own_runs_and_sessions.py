"""Find runs by who requested them, and let a session belong to one person."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("runkeel_runs", sa.Column("requested_by", sa.Text()))
    op.add_column("runkeel_sessions", sa.Column("private_to", sa.Text()))
    has_requester = sa.text("requested_by IS NOT NULL")
    op.create_index(
        "runkeel_runs_requester",
        "runkeel_runs",
        ["requested_by", "tenant", "id"],
        postgresql_where=has_requester,
        sqlite_where=has_requester,
    )
