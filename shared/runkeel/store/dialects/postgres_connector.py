"""Connections and transactions on PostgreSQL, directly or through a pooler such as PgBouncer."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from sqlalchemy import URL, exc, text
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.clock import read_now
from runkeel.store.dialects.base import Connector, ConnectorOptions, Remark
from runkeel.store.dialects.errors import is_passing
from runkeel.store.dialects.postgres_hosts import HostList
from runkeel.store.dialects.postgres_pool import PrimaryPool
from runkeel.store.dialects.postgres_shortcuts import KeptConnection
from runkeel.store.dialects.postgres_url import PostgresUrl
from runkeel.store.dialects.troubles import describe

_LONGEST_TIMEOUT_MILLIS = 2**31 - 1
_RESERVED_CONNECTIONS = 3  # What the server keeps for superusers, unless it is told otherwise.

# The server times a transaction only between statements. asyncpg prepares a statement and sends its
# values in two steps, and a worker that is paused in between has an "active" transaction that none
# of PostgreSQL 15's time-outs ends. So each transaction also shows its limit to the other workers,
# as the key of a shared advisory lock, and they end it. Every release has to share the first key.
_IDLE_LIMITS = 0x726B6C69  # "rkli"

_END_IF_IDLE = text(f"""
SELECT set_config('idle_in_transaction_session_timeout', CAST(:millis AS int4)::text, true),
    pg_advisory_xact_lock_shared({_IDLE_LIMITS}, :millis)
""")

_END_STALLED = text(f"""
SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity session
WHERE datname = current_database() AND usename = current_user
    AND wait_event = 'ClientRead' AND xact_start IS NOT NULL
    AND statement_timestamp() - state_change > (
        SELECT min(objid::int8) * interval '1 millisecond' FROM pg_locks
        WHERE pid = session.pid AND locktype = 'advisory' AND classid = {_IDLE_LIMITS}
            AND objsubid = 2
    )
""")

# A table's first row needs room on the disk. The caller rolls this back.
_TRY_TO_WRITE = text("CREATE TEMPORARY TABLE runkeel_doctor AS SELECT 1")
_MAY_TRY_TO_WRITE = text("SELECT has_database_privilege(current_database(), 'TEMPORARY')")

_MISSING_PRIVILEGE = text("""
SELECT min(privilege || ' on ' || relname)
FROM pg_class, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE', 'USAGE']) privilege
WHERE starts_with(relname, 'runkeel_') AND pg_table_is_visible(oid) AND CASE
    WHEN relkind = 'r' AND privilege <> 'USAGE' THEN NOT has_table_privilege(oid, privilege)
    WHEN relkind = 'S' AND privilege = 'USAGE' THEN NOT has_sequence_privilege(oid, privilege)
END
""")

_HARM_IF_OFF = {
    "fsync": "a power cut can corrupt the database",
    "full_page_writes": "a power cut can corrupt the database",
    "synchronous_commit": "a crash can undo a commit, so that an effect is repeated",
}
_NO_SYNCHRONOUS_STANDBY = (
    "No standby confirms commits, so a failover can undo one and an effect can be repeated: "
    "set synchronous_standby_names, with synchronous_commit on."
)


class PostgresConnector(Connector):
    """A pool of asyncpg connections, which autocommit unless a transaction is asked for."""

    is_local_file = False

    def __init__(self, url: PostgresUrl, options: ConnectorOptions) -> None:
        self.address = url.address
        self.url = URL.create("postgresql", database=url.database)
        self.notices = url.tls.notices
        self._options = options
        self._has_several_hosts = len(url.hosts) > 1
        self._hosts = HostList(url, options)
        self._pool = PrimaryPool(self._hosts, options)
        self.engine = self._pool.engine
        self._kept = KeptConnection(self._pool)

    @property
    def behind_pooler(self) -> bool:
        return self._hosts.behind_pooler

    async def close(self) -> None:
        await self._kept.close()
        await self._pool.close()

    def exists(self) -> bool:
        return True

    async def prepare(self) -> None:
        """Do nothing: the server's operator creates the database."""

    async def set_clock(self) -> None:
        async with self.engine.connect() as connection:
            self._options.clock.set(await read_now(connection))

    def write(self) -> AbstractAsyncContextManager[AsyncConnection]:
        # Such work is one statement here, so it needs no BEGIN or COMMIT.
        return self._kept.lend()

    @asynccontextmanager
    async def transaction(self, may_idle: float) -> AsyncIterator[AsyncConnection]:
        async with self.engine.connect() as connection:
            await connection.execution_options(isolation_level="READ COMMITTED")
            async with connection.begin():
                await self.limit_idle(connection, may_idle)
                yield connection

    async def begin_snapshot(self, connection: AsyncConnection) -> None:
        await connection.execution_options(isolation_level="REPEATABLE READ")

    async def limit_idle(self, connection: AsyncConnection, may_idle: float) -> None:
        seconds = self._options.stall_seconds + may_idle
        millis = min(int(seconds * 1000), _LONGEST_TIMEOUT_MILLIS)
        await connection.execute(_END_IF_IDLE, {"millis": millis})

    async def end_stalled_transactions(self) -> int:
        async with self.engine.connect() as connection:
            ended: int = (await connection.execute(_END_STALLED)).scalar_one()
        return ended

    async def empty_log(self) -> bool:
        return True  # The log is the server's, and its operator decides how long it is kept.

    async def inspect_server(
        self, connection: AsyncConnection, connections_per_worker: int
    ) -> list[Remark]:
        rows = await connection.execute(text("SELECT name, setting FROM pg_settings"))
        settings = {row.name: row.setting for row in rows}
        version = settings["server_version"].split()[0]
        route = ", through a pooler" if self.behind_pooler else ""
        remarks = [Remark("ok", f"PostgreSQL {version} at {self.address}{route}.")]
        remarks += (Remark("ok", f"{notice[0].upper()}{notice[1:]}.") for notice in self.notices)
        for name, harm in _HARM_IF_OFF.items():
            if settings[name] == "off":
                remarks.append(Remark("problem", f"With {name} off, {harm}: set it on."))
        if settings["transaction_read_only"] == "on":
            hosts = f" Of the hosts: {self._hosts.passed_over}." if self._has_several_hosts else ""
            remarks.append(
                Remark("problem", f"It is read-only: give the URL of the primary.{hosts}")
            )
        else:
            remarks += await _try_to_write(connection)
            waits_for_standby = settings["synchronous_commit"] not in ("off", "local")
            if self._has_several_hosts and not (
                waits_for_standby and settings["synchronous_standby_names"]
            ):
                remarks.append(Remark("warning", _NO_SYNCHRONOUS_STANDBY))
        allowed = int(settings["max_connections"])
        if not self.behind_pooler and allowed < 2 * connections_per_worker + _RESERVED_CONNECTIONS:
            advice = (
                f"max_connections is {allowed}, and a worker uses up to {connections_per_worker}: "
                "raise it, or put PgBouncer in front, before a deploy runs two."
            )
            remarks.append(Remark("warning", advice))
        return remarks

    async def missing_privilege(self, connection: AsyncConnection) -> str | None:
        privilege: str | None = await connection.scalar(_MISSING_PRIVILEGE)
        return privilege


async def _try_to_write(connection: AsyncConnection) -> list[Remark]:
    """Return a problem if the server cannot store a row. It leaves nothing behind."""
    if not await connection.scalar(_MAY_TRY_TO_WRITE):
        return []
    try:
        async with connection.begin_nested() as savepoint:
            await connection.execute(_TRY_TO_WRITE)
            await savepoint.rollback()
    except exc.DBAPIError as error:
        if is_passing(error):
            return [Remark("problem", f"It cannot store a row: {describe(error)}.")]
    return []
