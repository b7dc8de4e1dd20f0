"""Connections and transactions on a SQLite file, which other processes may share."""

import asyncio
import os
import shutil
import sqlite3
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, event, text
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from runkeel.backoff import Backoff
from runkeel.store.dialects.base import Connector, ConnectorOptions, Remark
from runkeel.store.dialects.errors import cause_of
from runkeel.store.dialects.sqlite import NOW_FUNCTION

_MOST_CONNECTIONS = 4
_BUSY_SECONDS = 20  # How long a statement waits for another process's lock.
_CHECKPOINT_BUSY_MILLIS = 200
_OPEN_TRIES = 50
_LEAST_FREE_BYTES = 4 * 2**20  # What the log grows to between two checkpoints.
_PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON")


class SqliteConnector(Connector):
    """A few aiosqlite connections to one file, of which one at a time may write."""

    is_local_file = True
    behind_pooler = False
    notices = ()

    def __init__(self, url: URL, options: ConnectorOptions) -> None:
        self.url = url
        self.address = str(url.database)
        self._path = Path(self.address)
        self._clock = options.clock
        # This process's writers queue here, because SQLite makes those that it refuses poll.
        self._writer = asyncio.Lock()
        self.engine = create_async_engine(
            url.set(drivername="sqlite+aiosqlite"),
            connect_args={"isolation_level": None, "timeout": _BUSY_SECONDS},
            pool_size=min(options.size, _MOST_CONNECTIONS),
            max_overflow=0,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        event.listen(self.engine.sync_engine, "do_connect", self._try_path)
        event.listen(self.engine.sync_engine, "connect", self._configure)

    def _try_path(self, *event_arguments: Any) -> None:
        """Raise here if the file cannot be opened.

        When aiosqlite finds that out, its thread outlives the event loop and prints a traceback.
        """
        sqlite3.connect(self._path).close()

    def _configure(self, connection: Any, record: Any) -> None:
        connection.create_function(NOW_FUNCTION, 0, self._clock)
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    async def close(self) -> None:
        await self.engine.dispose()

    def exists(self) -> bool:
        return self._path.exists()

    async def prepare(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        # Turning a new file to WAL does not wait for a lock, so one of two processes that start
        # together can be refused.
        backoff = Backoff(first=0.02, longest=0.2)
        for tries in range(1, _OPEN_TRIES + 1):
            try:
                async with self.engine.connect():
                    return
            except Exception as error:
                if "locked" not in cause_of(error) or tries == _OPEN_TRIES:
                    raise
            await backoff.sleep()

    async def set_clock(self) -> None:
        """Do nothing: the database reads its time from the clock, not the other way round."""

    def write(self) -> AbstractAsyncContextManager[AsyncConnection]:
        return self.transaction(may_idle=0)

    @asynccontextmanager
    async def transaction(self, may_idle: float) -> AsyncIterator[AsyncConnection]:
        async with self._writer, self.engine.begin() as connection:
            await connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    async def begin_snapshot(self, connection: AsyncConnection) -> None:
        await connection.exec_driver_sql("BEGIN")

    async def limit_idle(self, connection: AsyncConnection, may_idle: float) -> None:
        """Do nothing: there is no server that could end the transaction."""

    async def end_stalled_transactions(self) -> int:
        return 0  # Nothing can take the file's lock from another process.

    async def empty_log(self) -> bool:
        async with self._writer, self.engine.connect() as connection:
            # Writers wait for as long as the checkpoint does, so it must not outwait a backup.
            await connection.exec_driver_sql(f"PRAGMA busy_timeout = {_CHECKPOINT_BUSY_MILLIS}")
            try:
                checkpoint = await connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
                return not checkpoint.one().busy
            finally:
                await connection.exec_driver_sql(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    async def inspect_server(
        self, connection: AsyncConnection, connections_per_worker: int
    ) -> list[Remark]:
        if await connection.scalar(text("PRAGMA quick_check(1)")) != "ok":
            problem = f"The file {self.address} is damaged: restore it from a backup."
            return [Remark("problem", problem)]
        version = await connection.scalar(text("SELECT sqlite_version()"))
        remarks = [Remark("ok", f"SQLite {version} at {self.address}, synced at every commit.")]
        # The log and its index are created beside the file.
        if not all(os.access(path, os.W_OK) for path in (self._path, self._path.parent)):
            remarks.append(
                Remark("problem", "It is read-only: allow writing to it and its folder.")
            )
        elif shutil.disk_usage(self._path).free < _LEAST_FREE_BYTES:
            remarks.append(Remark("problem", "Its disk is full: make room on it."))
        return remarks

    async def missing_privilege(self, connection: AsyncConnection) -> str | None:
        return None  # SQLite has no users.
