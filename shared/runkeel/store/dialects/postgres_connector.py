"""Connections and transactions on PostgreSQL, directly or through a pooler such as PgBouncer."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

from sqlalchemy import URL, text
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from runkeel.store.clock import read_now
from runkeel.store.dialects.base import Connector, ConnectorOptions, Remark
from runkeel.store.dialects.errors import cause_of

_CONNECT_SECONDS = 5
_CACHED_STATEMENTS = 100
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

    def __init__(self, url: URL, options: ConnectorOptions) -> None:
        self.url = url
        self.address = f"postgresql://{url.host}:{url.port or 5432}/{url.database}"
        self.behind_pooler = False
        self._options = options
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connect,
            isolation_level="AUTOCOMMIT",
            pool_size=options.size,
            max_overflow=0,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    async def _connect(self) -> Any:
        """Open a connection, and open it again with no statement cache if it meets a pooler."""
        if not self.behind_pooler:
            connection = await self._open(_CACHED_STATEMENTS)
            if await _is_direct(connection):
                return connection
            await connection.close()
            self.behind_pooler = True
        # A pooler may give each statement to another server connection. With no cache,
        # statements have no name, and each is sent again with its values.
        return await self._open(cached_statements=0)

    async def _open(self, cached_statements: int) -> Any:
        import asyncpg

        try:
            return await asyncpg.connect(
                # asyncpg reads libpq's options, such as sslmode, only from a whole URL.
                self.url.render_as_string(hide_password=False),
                timeout=_CONNECT_SECONDS,
                command_timeout=self._options.statement_seconds,
                statement_cache_size=cached_statements,
            )
        except (asyncpg.UndefinedObjectError, asyncpg.CantChangeRuntimeParamError) as error:
            # asyncpg sends an option that it does not know to the server, as a setting.
            raise ConnectionError(f"{cause_of(error)}: take it out of the URL") from None
        except asyncpg.InsufficientPrivilegeError as error:
            raise ConnectionError(cause_of(error)) from None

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


async def _is_direct(connection: Any) -> bool:
    """Return whether a new asyncpg connection leads straight to the server.

    A pooler greets its clients with a process id of its own making.
    """
    same_process = f"SELECT WHERE pg_backend_pid() = {connection.get_server_pid():d}"
    try:
        reply: str = await connection.execute(same_process, timeout=_CONNECT_SECONDS)
    except BaseException:
        connection.terminate()
        raise
    return reply == "SELECT 1"
