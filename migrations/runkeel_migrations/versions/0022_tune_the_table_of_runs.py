"""Tune PostgreSQL's storage of the runs, whose rows are updated at every step."""

from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    if op.get_bind().dialect.name != "postgresql":
        return
    # An update writes to no index if its page has room for the new row.
    op.execute("ALTER TABLE runkeel_runs SET (fillfactor = 70)")
    # Every run leaves dead entries at the front of the indexes of queues and timers, and workers
    # walk past them until a vacuum. By default that waits until a fifth of the table is dead.
    op.execute("ALTER TABLE runkeel_runs SET (autovacuum_vacuum_scale_factor = 0.02)")
