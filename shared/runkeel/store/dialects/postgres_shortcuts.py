"""Two shortcuts for the statements that every run passes through.

About half of a commit's CPU time goes to SQLAlchemy, for lending a connection and for describing
the result. `KeptConnection` saves most of the lending, and `fetch` saves the describing.
"""

import asyncio
import contextvars
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.dialects.errors import is_passing
from runkeel.store.dialects.postgres_pool import PrimaryPool, ServerLost
from runkeel.store.dialects.troubles import Trouble, trouble_of

# The pool checks a connection's server only when it lends it, and takes a long loan for a sign of
# trouble. This is short enough to disturb neither.
_KEEP_SECONDS = 0.05


async def fetch(connection: AsyncConnection, statement: str, *values: Any) -> Sequence[Any]:
    """Run a statement and return its rows as tuples.

    Outside a transaction it goes straight to asyncpg. SQLAlchemy does not see its errors then, so
    this function gives up the connections that SQLAlchemy and the pool would have given up.
    """
    if connection.in_transaction():
        return (await connection.exec_driver_sql(statement, values)).all()
    driver = _driver_of(connection)
    try:
        rows: Sequence[Any] = await driver.fetch(statement, *values)
    except Exception as error:
        was_cut = driver.is_closed()
        if was_cut or isinstance(error, TimeoutError) or trouble_of(error) is Trouble.READ_ONLY:
            await connection.invalidate(ServerLost())
        if was_cut and not is_passing(error):
            # asyncpg trips over its own state if it is cut between two steps of a statement.
            raise ConnectionError("the connection was closed") from error
        raise
    except BaseException:
        await connection.invalidate()  # It is in the middle of a statement.
        raise
    return rows


class KeptConnection:
    """Lends connections, and keeps one out of the pool for a moment in case more work follows.

    It keeps only one that nothing but `fetch` has used, since that leaves nothing to be reset.
    It keeps none while the server refuses more, because others then wait for the few that are open.
    """

    def __init__(self, pool: PrimaryPool) -> None:
        self._pool = pool
        self._idle: AsyncConnection | None = None
        self._idle_until = 0.0  # On the monotonic clock, reckoned from when the pool lent it.
        self._returner: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def lend(self) -> AsyncIterator[AsyncConnection]:
        connection, self._idle = self._idle, None
        keep_until = self._idle_until
        if connection and _driver_of(connection).is_closed():
            await asyncio.shield(connection.close())  # The pool replaces it at its next loan.
            connection = None
        if connection is None:
            connection = await self._pool.engine.connect()
            keep_until = time.monotonic() + _KEEP_SECONDS
        may_keep = False
        try:
            yield connection
            needs_no_reset = not (connection.in_transaction() or connection.invalidated)
            has_time_left = time.monotonic() < keep_until
            may_keep = needs_no_reset and has_time_left and not self._pool.is_crowded
        finally:
            if may_keep and self._idle is None:
                self._keep(connection, keep_until)
            else:
                await asyncio.shield(connection.close())

    async def close(self) -> None:
        """Give the pool its connection back now."""
        if self._returner and self._returner.cancel():
            await asyncio.wait([self._returner])
        await self._return_idle()

    def _keep(self, connection: AsyncConnection, until: float) -> None:
        self._idle = connection
        self._idle_until = until
        if self._returner is None or self._returner.done():
            self._returner = asyncio.create_task(self._return_soon(), context=contextvars.Context())

    async def _return_soon(self) -> None:
        while self._idle:  # Another may have been kept while the last was being returned.
            await asyncio.sleep(_KEEP_SECONDS)
            await self._return_idle()

    async def _return_idle(self) -> None:
        connection, self._idle = self._idle, None
        if connection:
            await asyncio.shield(connection.close())


def _driver_of(connection: AsyncConnection) -> Any:
    """Return asyncpg's own connection."""
    assert connection.sync_connection is not None
    return connection.sync_connection.connection.driver_connection
