"""Stop workers of runkeel 0.1.0 from using the database, and leave its clients alone.

A 0.1.0 worker cannot read what later releases write. Raising `oldest_reader` would keep it out,
but would keep a 0.1.0 `Client` out too. So this changes only what workers alone use, in ways
that make 0.1.0's own statements fail. None of the errors looks like an outage to it, so it exits
instead of trying again.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# These are the names of constraints, because a constraint's name is the only text of ours that
# PostgreSQL reports without a function, and `pg_dump --table` leaves functions out of a backup.
CANNOT_START = "a runkeel 0.1.0 worker cannot use this database: upgrade it"
CANNOT_CLAIM = "a runkeel 0.1.0 worker cannot claim a run: upgrade it"

# A 0.1.0 worker's name ends in a dash and eight hex digits. Later names end in `@` and a revision.
OLD_WORKER_NAME = "'%-________'"


def upgrade() -> None:
    refuse_to_register_agents()
    take_leases_away()
    refuse_claims()
    rename_columns_that_only_workers_write()


def refuse_to_register_agents() -> None:
    """Stop a worker at its start. It registers its agents before it takes any command."""
    op.add_column("runkeel_agents", sa.Column("worker_schema", sa.Text(), nullable=True))
    op.execute("UPDATE runkeel_agents SET worker_schema = '0001'")
    with op.batch_alter_table("runkeel_agents") as agents:
        agents.create_check_constraint(CANNOT_START, "worker_schema IS NOT NULL")


def take_leases_away() -> None:
    """Stop a worker that was paused or cut off from renewing its leases or adding to a journal.

    The runs stay `running`, so new workers take them over as they would after a crash.
    """
    op.execute("UPDATE runkeel_runs SET owner = NULL, epoch = epoch + 1 WHERE status = 'running'")


def refuse_claims() -> None:
    """Stop such a worker from claiming a run, whether the run is queued or has just arrived."""
    if op.get_bind().dialect.name == "postgresql":
        allowed = f"status <> 'running' OR owner NOT LIKE {OLD_WORKER_NAME}"
        op.create_check_constraint(CANNOT_CLAIM, "runkeel_runs", allowed)
        return
    # SQLite would have to copy the whole table to add a constraint.
    for name, event in (("new_owner", "INSERT"), ("next_owner", "UPDATE OF owner")):
        op.execute(
            f"CREATE TRIGGER runkeel_runs_{name} BEFORE {event} ON runkeel_runs "
            f"WHEN NEW.owner LIKE {OLD_WORKER_NAME} "
            f"BEGIN SELECT RAISE(ABORT, '{CANNOT_CLAIM}'); END"
        )


def rename_columns_that_only_workers_write() -> None:
    """Stop such a worker from handling commands, at no cost to the statements of new workers."""
    # It can record no decision and no cancel.
    op.execute("ALTER TABLE runkeel_signals RENAME COLUMN page TO entries")
    # It can reject no command, and purge no old run.
    op.execute("ALTER TABLE runkeel_dead_letters RENAME COLUMN id TO number")
    # It can erase nothing. It also looks for erasures every second, so this is what makes even
    # an idle worker exit, and the broker then gives the commands that it held to another.
    op.execute("ALTER TABLE runkeel_erasures RENAME COLUMN id TO number")
