"""Connections and transactions, on PostgreSQL and on SQLite."""

import asyncio
import random
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

import structlog
from sqlalchemy import (
    URL,
    BigInteger,
    ColumnElement,
    Table,
    any_,
    event,
    exc,
    literal,
    make_url,
    select,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from runkeel.errors import RunkeelError
from runkeel.store.clock import NOW, Clock

log = structlog.get_logger()
T = TypeVar("T")

POOL_SIZE = 16
_CONNECT_SECONDS = 5
_STATEMENT_SECONDS = 60
_BUSY_SECONDS = 20
_END_IF_IDLE = text("SELECT set_config('idle_in_transaction_session_timeout', :millis, true)")
# SQLSTATE classes that say the statement is wrong, however often it is sent.
_PERMANENT = ("0A", "21", "22", "23", "42", "54")


class Database:
    def __init__(
        self,
        url: str,
        *,
        stall_seconds: float = 5,
        clock: Clock | None = None,
        size: int = POOL_SIZE,
        statement_seconds: float = _STATEMENT_SECONDS,
    ) -> None:
        self.url = parse_url(url)
        self.is_local_file = self.url.get_backend_name() == "sqlite"
        self.clock = clock or Clock()
        self.pooled = False  # Whether a connection was found to go through PgBouncer or the like.
        self.reachable = True
        self.failed_at = float("-inf")  # On the monotonic clock.
        self._given, self._stall_seconds = url, stall_seconds
        self._statement_seconds = statement_seconds
        self._writer = asyncio.Lock()
        self.engine = (
            self._sqlite_engine(size) if self.is_local_file else self._postgres_engine(size)
        )

    def __str__(self) -> str:
        """The address, with no credentials."""
        if self.is_local_file:
            return str(self.url.database)
        return f"postgresql://{self.url.host}:{self.url.port or 5432}/{self.url.database}"

    def for_another_thread(self) -> "Database":
        """For the heartbeat, which has to notice a silent database well within a lease."""
        return Database(
            self._given,
            stall_seconds=self._stall_seconds,
            clock=self.clock,
            size=1,
            statement_seconds=max(self._stall_seconds, 2),
        )

    def _postgres_engine(self, size: int) -> AsyncEngine:
        return create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connect_to_postgres,
            isolation_level="AUTOCOMMIT",
            pool_size=size,
            max_overflow=0,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    async def _connect_to_postgres(self) -> Any:
        import asyncpg

        pooled = self.pooled
        try:
            connection = await asyncpg.connect(
                # asyncpg reads libpq's options, such as sslmode, only from a whole URL.
                self.url.render_as_string(hide_password=False),
                timeout=_CONNECT_SECONDS,
                command_timeout=self._statement_seconds,
                # A pooler may give each statement to another server connection. With no cache,
                # statements have no name, and each is sent again with its values.
                statement_cache_size=0 if pooled else 100,
            )
        except (asyncpg.UndefinedObjectError, asyncpg.CantChangeRuntimeParamError) as error:
            # asyncpg sends an option that it does not know to the server, as a setting.
            raise ConnectionError(f"{cause_of(error)}: take it out of the URL") from None
        except asyncpg.InsufficientPrivilegeError as error:
            raise ConnectionError(cause_of(error)) from None
        if pooled:
            return connection
        try:
            # A pooler greets its clients with a process id of its own making.
            ours = f"SELECT WHERE pg_backend_pid() = {connection.get_server_pid():d}"
            if await connection.execute(ours, timeout=_CONNECT_SECONDS) == "SELECT 1":
                return connection
        except BaseException:
            connection.terminate()
            raise
        await connection.close()
        self.pooled = True
        return await self._connect_to_postgres()

    def _sqlite_engine(self, size: int) -> AsyncEngine:
        engine = create_async_engine(
            self.url.set(drivername="sqlite+aiosqlite"),
            connect_args={"isolation_level": None, "timeout": _BUSY_SECONDS},
            pool_size=min(size, 4),
            max_overflow=0,
            pool_use_lifo=True,
            hide_parameters=True,
        )

        @event.listens_for(engine.sync_engine, "do_connect")
        def try_the_path(*_: Any) -> None:
            # When aiosqlite cannot open a file, its thread outlives the loop and prints a trace.
            sqlite3.connect(str(self.url.database)).close()

        @event.listens_for(engine.sync_engine, "connect")
        def prepare(connection: Any, record: Any) -> None:
            connection.create_function("runkeel_now", 0, self.clock)
            for pragma in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"):
                connection.execute(f"PRAGMA {pragma}")

        return engine

    async def close(self) -> None:
        await self.engine.dispose()

    def read(self) -> AbstractAsyncContextManager[AsyncConnection]:
        return self.engine.connect()

    def write(self) -> AbstractAsyncContextManager[AsyncConnection]:
        """For work that is one statement on PostgreSQL, where it then needs no BEGIN or COMMIT."""
        return self.transaction() if self.is_local_file else self.engine.connect()

    @asynccontextmanager
    async def transaction(self, may_idle: float = 0) -> AsyncIterator[AsyncConnection]:
        if self.is_local_file:
            async with self._writer, self.engine.begin() as connection:
                await connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
            return
        async with self.engine.connect() as connection:
            await connection.execution_options(isolation_level="READ COMMITTED")
            async with connection.begin():
                await self.limit_idle(connection, may_idle)
                yield connection

    async def limit_idle(self, connection: AsyncConnection, may_idle: float = 0) -> None:
        """A worker that is paused in mid-transaction must not keep its locks."""
        if not self.is_local_file:
            millis = min(int((self._stall_seconds + may_idle) * 1000), 2**31 - 1)
            await connection.execute(_END_IF_IDLE, {"millis": str(millis)})

    async def retry_while_down(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do `work` again until the database answers. It must be safe to repeat."""
        delay = 0.05
        while True:
            try:
                result = await work()
            except Exception as error:
                if not is_passing(error):
                    raise
                if not _sqlstate(error).startswith("40"):  # A deadlock is no outage.
                    if self.reachable:
                        log.warning("the database is unreachable", error=cause_of(error))
                    self.reachable, self.failed_at = False, time.monotonic()
                await asyncio.sleep(delay * random.uniform(0.5, 1))
                delay = min(delay * 2, 1)
            else:
                if not self.reachable:
                    log.info("the database is back")
                    self.reachable = True
                return result

    async def empty_log(self) -> bool:
        """Drop the old pages in SQLite's write-ahead log. False if a reader still needs them."""
        if not self.is_local_file:
            return True
        async with self._writer, self.engine.connect() as connection:
            # Writers wait as long as this does, so it does not outwait a backup.
            await connection.exec_driver_sql("PRAGMA busy_timeout = 200")
            try:
                result = await connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
                return not result.one().busy
            finally:
                await connection.exec_driver_sql(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    async def set_clock(self) -> None:
        if not self.is_local_file:
            async with self.read() as connection:
                self.clock.set((await connection.execute(select(NOW))).scalar_one())


def parse_url(url: str) -> URL:
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        parsed = URL.create("unknown")
    backend = parsed.drivername.partition("+")[0]
    if backend in ("postgresql", "postgres"):
        # As URLs for SQLAlchemy's asyncpg driver spell it.
        options = {"sslmode" if name == "ssl" else name: x for name, x in parsed.query.items()}
        return parsed.set(drivername="postgresql", query=options)
    if backend == "sqlite" and parsed.database and parsed.database != ":memory:":
        return parsed.set(database=str(Path(parsed.database).expanduser().resolve()))
    raise RunkeelError("the database URL must be postgresql://USER@HOST/NAME or sqlite:///FILE")


def is_passing(error: BaseException) -> bool:
    """Whether the same statement may work later."""
    if state := _sqlstate(error):
        return not state.startswith(_PERMANENT)
    original = getattr(error, "orig", error)
    if isinstance(original, sqlite3.Error):
        return isinstance(original, sqlite3.OperationalError) and original.sqlite_errorcode != 1
    passing = OSError | exc.DBAPIError | exc.TimeoutError
    return isinstance(error, passing) or type(error).__module__.startswith("asyncpg")


def is_denied(error: BaseException) -> bool:
    """Whether the database's user lacks a right."""
    return _sqlstate(error) == "42501"


def cause_of(error: BaseException) -> str:
    """The driver's first line, which holds no statement and no values."""
    original = getattr(error, "orig", None) or error
    return str(original).partition("\n")[0].rpartition("'>: ")[2] or type(original).__name__


def _sqlstate(error: BaseException) -> str:
    return getattr(getattr(error, "orig", error), "sqlstate", None) or ""


def upsert(connection: AsyncConnection, table: Table) -> postgresql.Insert | sqlite.Insert:
    return (sqlite if is_sqlite(connection) else postgresql).insert(table)  # type: ignore[no-any-return]


def among(
    connection: AsyncConnection, column: ColumnElement[int], ids: Collection[int]
) -> ColumnElement[bool]:
    """`IN`, as one prepared statement for any number of ids."""
    if is_sqlite(connection):
        return column.in_(ids)
    return column == any_(literal(list(ids), postgresql.ARRAY(BigInteger)))


def is_sqlite(connection: AsyncConnection) -> bool:
    return connection.dialect.name == "sqlite"
