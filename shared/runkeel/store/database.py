"""The database as the rest of runkeel uses it: connections, transactions and outages."""

import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import QueuePool
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.backoff import Backoff
from runkeel.logs import log
from runkeel.store.clock import Clock
from runkeel.store.dialects import connector_for
from runkeel.store.dialects.base import ConnectorOptions
from runkeel.store.dialects.errors import cause_of, is_conflict, is_denied, is_passing
from runkeel.store.dialects.troubles import Trouble, most_telling, trouble_of

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

POOL_SIZE = 16
_STATEMENT_SECONDS = 60


class Database:
    """A pool of connections to PostgreSQL or SQLite, which also knows whether they work.

    `stall_seconds` is how long a transaction may sit idle before the server ends it, so that a
    worker which is paused in the middle of one does not keep its locks.

    With `needs_primary` no connection is opened to a read-only server. A worker must not read from
    one: a standby may lag, and a journal with its last page missing looks damaged.
    """

    def __init__(
        self,
        url: str,
        *,
        stall_seconds: float = 5,
        clock: Clock | None = None,
        size: int = POOL_SIZE,
        statement_seconds: float = _STATEMENT_SECONDS,
        needs_primary: bool = False,
        purpose: str = "",
    ) -> None:
        self._given_url = url
        self._stall_seconds = stall_seconds
        self.clock = clock or Clock()
        options = ConnectorOptions(
            size=size,
            stall_seconds=stall_seconds,
            statement_seconds=statement_seconds,
            clock=self.clock,
            needs_primary=needs_primary,
            purpose=purpose,
        )
        self.connector = connector_for(url, options)
        self.url = self.connector.url
        self.engine = self.connector.engine
        self.is_local_file = self.connector.is_local_file
        self._troubles: dict[object, Trouble] = {}  # Of each piece of work that is being retried.
        self.failed_at = float("-inf")  # When it last failed to answer, on the monotonic clock.

    def __str__(self) -> str:
        """Return the address, with no credentials."""
        return self.connector.address

    @property
    def trouble(self) -> Trouble | None:
        """Why some work is waiting for the database, if any is.

        Other work that succeeds meanwhile does not clear it: a full disk still answers queries.
        """
        return most_telling(self._troubles.values()) if self._troubles else None

    @property
    def reachable(self) -> bool:
        return not self._troubles

    @property
    def is_pool_in_use(self) -> bool:
        """Whether every connection is lent, so that the next caller has to wait."""
        pool = self.engine.pool
        return isinstance(pool, QueuePool) and pool.checkedout() >= pool.size()

    def for_another_thread(self) -> "Database":
        """Return a pool of one for the heartbeat, which must notice silence well within a lease."""
        return Database(
            self._given_url,
            stall_seconds=self._stall_seconds,
            clock=self.clock,
            size=1,
            statement_seconds=max(self._stall_seconds, 2),
            needs_primary=True,
            purpose="heartbeat",
        )

    async def close(self) -> None:
        await self.connector.close()

    def read(self) -> AbstractAsyncContextManager[AsyncConnection]:
        """Lend a connection for queries, each of which sees the latest commits."""
        return self.engine.connect()

    def write(self) -> AbstractAsyncContextManager[AsyncConnection]:
        """Lend a connection for writes of which each stands alone.

        Every function of the store that is one statement on PostgreSQL is atomic on it, and there
        it saves the round trips of BEGIN and COMMIT.
        """
        return self.connector.write()

    def transaction(self, may_idle: float = 0) -> AbstractAsyncContextManager[AsyncConnection]:
        """Lend a connection in a transaction that may sit idle for `may_idle` extra seconds."""
        return self.connector.transaction(may_idle)

    async def limit_idle(self, connection: AsyncConnection) -> None:
        """Take back the extra idle time that a transaction was given."""
        await self.connector.limit_idle(connection, may_idle=0)

    async def end_stalled_transactions(self) -> None:
        """End any worker's transaction that is past its idle time where the server cannot tell."""
        try:
            ended = await self.connector.end_stalled_transactions()
        except Exception as error:
            if not is_denied(error):  # An operator may have taken the right away.
                raise
        else:
            if ended:
                log.warning(
                    "a paused worker held locks, and its transaction was ended", count=ended
                )

    async def empty_log(self) -> bool:
        """Drop the old pages in SQLite's write-ahead log. Return False if a reader needs them."""
        return await self.connector.empty_log()

    async def set_clock(self) -> None:
        """Bring `clock` into line with the database's own."""
        await self.connector.set_clock()

    async def retry_while_down(self, work: Callable[[], Awaitable[Result]]) -> Result:
        """Do `work` again until the database answers. It must be safe to repeat."""
        backoff = Backoff(first=0.05, longest=1)
        try:
            while True:
                try:
                    result = await work()
                except Exception as error:
                    if not is_passing(error):
                        raise
                    if not is_conflict(error):  # A deadlock is no outage.
                        self._note_outage(backoff, error)
                    await backoff.sleep()
                else:
                    if self._troubles.keys() == {backoff}:
                        log.info("the database is back")
                    return result
        finally:
            self._troubles.pop(backoff, None)

    async def read_when_up(
        self,
        query: Callable[Concatenate[AsyncConnection, Arguments], Awaitable[Result]],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Return `query(connection, ...)`, and wait out any outage.

        It takes a connection from the pool, so the caller must not be holding one.
        """

        async def read() -> Result:
            async with self.read() as connection:
                return await query(connection, *args, **kwargs)

        return await self.retry_while_down(read)

    def _note_outage(self, retries: Backoff, error: Exception) -> None:
        """Keep the trouble that some work has met, under the back-off of its retries."""
        trouble = trouble_of(error)
        if trouble not in self._troubles.values():
            log.warning(trouble.value, error=cause_of(error))
        self._troubles[retries] = trouble
        self.failed_at = time.monotonic()
