"""Connections and transactions on PostgreSQL, directly or through a pooler such as PgBouncer."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from sqlalchemy import URL, text
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.clock import read_now
from runkeel.store.dialects.base import Connector, ConnectorOptions, Remark
from runkeel.store.dialects.postgres_hosts import HostList
from runkeel.store.dialects.postgres_pool import PrimaryPool
from runkeel.store.dialects.postgres_tls import CHANNEL_BINDING_NOTICE
from runkeel.store.dialects.postgres_url import PostgresUrl

_LONGEST_TIMEOUT_MILLIS = 2**31 - 1
_RESERVED_CONNECTIONS = 3  # What the server keeps for superusers, unless it is told otherwise.

_END_IF_IDLE = text("SELECT set_config('idle_in_transaction_session_timeout', :millis, true)")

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


class PostgresConnector(Connector):
    """A pool of asyncpg connections, which autocommit unless a transaction is asked for."""

    is_local_file = False

    def __init__(self, url: PostgresUrl, options: ConnectorOptions) -> None:
        self.address = url.address
        self.url = URL.create("postgresql", database=url.database)
        self.notices = [CHANNEL_BINDING_NOTICE] if url.tls.replaces_channel_binding else []
        self._options = options
        self._hosts = HostList(url, options)
        self._pool = PrimaryPool(self._hosts, options)
        self.engine = self._pool.engine

    @property
    def behind_pooler(self) -> bool:
        return self._hosts.behind_pooler

    async def close(self) -> None:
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
        return self.engine.connect()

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
        await connection.execute(_END_IF_IDLE, {"millis": str(millis)})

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
            remarks.append(Remark("problem", "It is read-only: give the URL of the primary."))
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
