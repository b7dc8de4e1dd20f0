"""Whether the database answers, keeps what it commits, has the schema, and is being served."""

from collections.abc import AsyncIterator, Iterator

from runkeel.core.times import SECOND
from runkeel.core.waits import UnknownOutcomeWait
from runkeel.store import erasures, gauges, integrity, schema
from runkeel.store.database import POOL_SIZE, Database
from runkeel.store.snapshots import snapshot
from runkeel.worker.settings import Settings
from runkeel_cli.doctor import Finding, schedules
from runkeel_cli.terminal import count
from runkeel_migrations import HEAD

STALE_MINUTES = 5
_CONNECTIONS_PER_WORKER = POOL_SIZE + 1  # The heartbeat has its own.


def is_new_file(db: Database) -> bool:
    """Return whether the database is a file that no worker has created yet."""
    return not db.connector.exists()


async def server(db: Database, settings: Settings) -> AsyncIterator[Finding]:
    """Check that the database answers, and is set up to keep what it commits."""
    if is_new_file(db):
        yield Finding("ok", f"There is no file at {db} yet. A worker creates it.")
        return
    async with snapshot(db) as connection:
        remarks = await db.connector.inspect_server(connection, _CONNECTIONS_PER_WORKER)
    for remark in remarks:
        yield Finding(remark.level, remark.text)
    if db.is_local_file and settings.broker_url:
        yield Finding("warning", "SQLite serves one machine: for more, use PostgreSQL.")


async def layout(db: Database, settings: Settings) -> AsyncIterator[Finding]:
    """Check that the schema is whole and of this version, and that the user may use it."""
    async with snapshot(db) as connection:
        denied = await db.connector.missing_privilege(connection)
        missing = await integrity.missing_tables_and_indexes(connection)
    if denied:
        advice = "grant it reading and writing of the runkeel_ tables, and use of their sequences"
        yield Finding("problem", f"The database user lacks {denied}: {advice}.")
        return
    await schema.verify(db, settings.namespace)
    if missing:
        advice = "restore from a backup, or create them as runkeel's migrations do"
        yield Finding("problem", f"Missing are {', '.join(missing)}: {advice}.")
    else:
        yield Finding("ok", f"It suits schema {HEAD} and the namespace {settings.namespace!r}.")


async def work(db: Database) -> AsyncIterator[Finding]:
    """Check that no run, event, erasure, schedule or unknown outcome is stuck."""
    async with snapshot(db) as connection:
        reading = await gauges.read(connection, periods=())
        erasing_since = await erasures.unfinished_since(connection)
    warnings = list(_what_is_stuck(reading, erasing_since))
    for warning in warnings:
        yield Finding("warning", warning)
    if not warnings:
        yield Finding("ok", "Nothing is stuck.")


def _what_is_stuck(reading: gauges.Reading, erasing_since: int | None) -> Iterator[str]:
    """Yield a sentence for each thing that is stuck, with what to do about it."""

    def is_stale(since: int | None) -> bool:
        return since is not None and reading.now - since > STALE_MINUTES * 60 * SECOND

    too_long = f"over {STALE_MINUTES} minutes"
    unserved = {runs.agent for runs in (*reading.queued, *reading.running) if is_stale(runs.since)}
    for agent in sorted(unserved):
        yield f"Runs of {agent!r} have had no worker for {too_long}: start one that serves it."
    if is_stale(reading.outbox.since):
        yield (
            f"Events have been in the outbox for {too_long}: start a worker that can reach the "
            "broker."
        )
    if is_stale(erasing_since):
        yield (
            f"An erasure has gone on for {too_long}: start a worker for each agent that it has to "
            "stop."
        )
    yield from schedules.in_trouble(reading.schedules)
    unknown = sum(
        waits.number for waits in reading.waits if waits.topic == UnknownOutcomeWait.topic
    )
    if unknown:
        yield (
            f"The outcome of {count(unknown, 'call')} is unknown: `runkeel approvals` lists what "
            "to settle with `runkeel resolve`."
        )
