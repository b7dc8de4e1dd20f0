"""Keep the version of each run and session, and give each version queues of its own."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

IS_QUEUED = sa.text("status = 'queued'")
HAS_VERSION = sa.text("agent_version IS NOT NULL")


def upgrade() -> None:
    op.create_table(
        "runkeel_served_versions",
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("version", sa.Text(), primary_key=True),
        sa.Column("share", sa.Float()),
        sa.Column("served_until", sa.BigInteger(), nullable=False),
    )
    op.add_column("runkeel_sessions", sa.Column("agent_versions", sa.Text()))
    op.add_column("runkeel_charges", sa.Column("agent_version", sa.Text()))
    op.add_column("runkeel_runs", sa.Column("agent_version", sa.Text()))
    op.add_column("runkeel_runs", sa.Column("pin", sa.Text(), nullable=False, server_default=""))
    op.add_column(
        "runkeel_runs",
        sa.Column("dry_run", sa.Boolean(), nullable=False, server_default=sa.text("false")),
    )
    op.create_index(
        "runkeel_runs_agent_version",
        "runkeel_runs",
        ["agent_version", "id"],
        postgresql_where=HAS_VERSION,
        sqlite_where=HAS_VERSION,
    )
    op.drop_index("runkeel_runs_queue", "runkeel_runs")
    op.create_index(
        "runkeel_runs_queue",
        "runkeel_runs",
        ["tenant", "agent", "pin", sa.text("priority DESC"), sa.text("precedence DESC"), "id"],
        postgresql_where=IS_QUEUED,
        sqlite_where=IS_QUEUED,
    )
