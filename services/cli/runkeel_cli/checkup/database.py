"""Whether the database answers, keeps what it commits, has the schema, and is being served."""

from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from sqlalchemy import Connection, func, inspect, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.times import SECOND
from runkeel.store import gauges, schema, tables
from runkeel.store.database import POOL_SIZE, Database
from runkeel.store.snapshots import snapshot
from runkeel_cli.checkup import Finding
from runkeel_cli.terminal import count
from runkeel_migrations import HEAD
from runkeel_worker.settings import Settings

STALE_MINUTES = 5
_CONNECTIONS = POOL_SIZE + 1  # The heartbeat has its own.
_UNSAFE_IF_OFF = {
    "fsync": "a power cut can corrupt the database",
    "full_page_writes": "a power cut can corrupt the database",
    "synchronous_commit": "a crash can undo a commit, so that an effect is repeated",
}
_MAY_NOT = text("""
SELECT min(privilege || ' on ' || relname)
FROM pg_class, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE', 'USAGE']) privilege
WHERE starts_with(relname, 'runkeel_') AND pg_table_is_visible(oid) AND CASE
    WHEN relkind = 'r' AND privilege <> 'USAGE' THEN NOT has_table_privilege(oid, privilege)
    WHEN relkind = 'S' AND privilege = 'USAGE' THEN NOT has_sequence_privilege(oid, privilege)
END
""")


def is_new_file(db: Database) -> bool:
    return db.is_local_file and not Path(str(db.url.database)).exists()


async def server(db: Database, settings: Settings) -> AsyncIterator[Finding]:
    if is_new_file(db):
        yield Finding("ok", f"There is no file at {db} yet. A worker creates it.")
        return
    async with snapshot(db) as connection:
        found = await (_sqlite if db.is_local_file else _postgres)(db, connection)
    for finding in found:
        yield finding
    if db.is_local_file and settings.broker_url:
        yield Finding("warning", "SQLite serves one machine: for more, use PostgreSQL.")


async def _sqlite(db: Database, connection: AsyncConnection) -> list[Finding]:
    if await connection.scalar(text("PRAGMA quick_check(1)")) != "ok":
        return [Finding("problem", f"The file {db} is damaged: restore it from a backup.")]
    version = await connection.scalar(text("SELECT sqlite_version()"))
    return [Finding("ok", f"SQLite {version} at {db}, synced at every commit.")]


async def _postgres(db: Database, connection: AsyncConnection) -> list[Finding]:
    rows = await connection.execute(text("SELECT name, setting FROM pg_settings"))
    setting = {row.name: row.setting for row in rows}
    version, pooler = setting["server_version"].split()[0], ", through a pooler" * db.pooled
    found = [Finding("ok", f"PostgreSQL {version} at {db}{pooler}.")]
    for name, harm in _UNSAFE_IF_OFF.items():
        if setting[name] == "off":
            found.append(Finding("problem", f"With {name} off, {harm}: set it on."))
    if setting["transaction_read_only"] == "on":
        found.append(Finding("problem", "It is read-only: give the URL of the primary."))
    if not db.pooled and int(setting["max_connections"]) < 2 * _CONNECTIONS + 3:
        advice = (
            f"max_connections is {setting['max_connections']}, and a worker uses up to "
            f"{_CONNECTIONS}: raise it, or put PgBouncer in front, before a deploy runs two."
        )
        found.append(Finding("warning", advice))
    return found


async def layout(db: Database, settings: Settings) -> AsyncIterator[Finding]:
    async with snapshot(db) as connection:
        denied = None if db.is_local_file else await connection.scalar(_MAY_NOT)
        missing = await connection.run_sync(lambda sync: list(_missing(sync)))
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


def _missing(connection: Connection) -> Iterator[str]:
    found = inspect(connection)
    present = found.get_table_names()
    for name, table in tables.metadata.tables.items():
        if name in present:
            there = {index["name"] for index in found.get_indexes(name)}
            yield from sorted(str(index.name) for index in table.indexes if index.name not in there)
        else:
            yield name


async def work(db: Database) -> AsyncIterator[Finding]:
    erasures = tables.erasures.c
    async with snapshot(db) as connection:
        reading = await gauges.read(connection, ())
        unfinished = select(func.min(erasures.asked_at)).where(erasures.finished_at.is_(None))
        erasing_since = await connection.scalar(unfinished)

    def stale(since: int | None) -> bool:
        return since is not None and reading.now - since > STALE_MINUTES * 60 * SECOND

    long, advice = f"over {STALE_MINUTES} minutes", []
    for agent in sorted({r.agent for r in (*reading.queued, *reading.running) if stale(r.since)}):
        advice.append(f"Runs of {agent!r} have had no worker for {long}: start one that serves it.")
    if stale(reading.outbox.since):
        advice.append(
            f"Events have been in the outbox for {long}: start a worker that can reach the broker."
        )
    if stale(erasing_since):
        advice.append(
            f"An erasure has gone on for {long}: start a worker for each agent that it has to stop."
        )
    if unknown := sum(row.number for row in reading.waits if row.topic == "unknown"):
        advice.append(
            f"The outcome of {count(unknown, 'call')} is unknown: `runkeel approvals` lists what "
            "to settle with `runkeel resolve`."
        )
    for finding in [Finding("warning", x) for x in advice] or [Finding("ok", "Nothing is stuck.")]:
        yield finding
