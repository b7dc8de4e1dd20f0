"""A pool of PostgreSQL connections that follows the primary through a failover.

| the old primary | how that shows                  | what the pool does                        |
|-----------------|---------------------------------|-------------------------------------------|
| has died        | its connections break           | opens new ones, which find the new server |
| is read-only    | a write or a check finds it so  | closes its connections to it              |
| is silent       | a connection is lent for long   | looks for the primary with a new one      |

Whenever a new connection leads to another server, all connections to the old one are cut, so that
whoever waits on them gets an error and tries again. Slowness alone cuts nothing: a statement that
waits for a lock, or a server that is only overloaded, is left to finish.
"""

import asyncio
import contextvars
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import AsyncAdaptedQueuePool, PoolProxiedConnection, event, exc
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.pool import ConnectionPoolEntry
from sqlalchemy.util import await_

from runkeel.logs import log
from runkeel.store.dialects.base import ConnectorOptions
from runkeel.store.dialects.errors import is_passing
from runkeel.store.dialects.postgres_hosts import HostList, Opened, Server
from runkeel.store.dialects.troubles import CannotConnect, Trouble, trouble_of

_SLOW_SECONDS = 2  # A connection that is lent for longer makes the pool look for the primary.
# How long a connection is lent again and again with no check of its server. A worker's writes show
# most changes sooner, and it retries what fails. A reader has neither.
_WORKER_TRUSTS_SECONDS = 5
_READER_TRUSTS_SECONDS = 1
_CROWDED_SECONDS = 1  # How long a server that has refused a connection is not asked for another.
_SHARE_SECONDS = 0.01
# A key of the `info` that SQLAlchemy keeps for a connection.
_WAS_RETURNED = "runkeel.was_returned"


@dataclass(slots=True)
class _OpenConnection:
    """What the pool knows of one open connection. Times are on the monotonic clock."""

    server: Server
    checked_at: float
    lent_at: float | None
    may_be_lent_again: bool = True


class ServerLost(Exception):
    """Passed to a connection's `invalidate`, to make the pool give up all the others too."""


class _Crowded(CannotConnect):
    """The server takes no more connections, but the pool has some that can be shared."""


class _SharingPool(AsyncAdaptedQueuePool):
    """A pool that makes do with the connections it has, while the server refuses more.

    It lends its places in turn, so trying again comes round to one that has a connection.
    """

    def connect(self) -> PoolProxiedConnection:
        give_up_at = time.monotonic() + self.timeout()
        while time.monotonic() < give_up_at:
            for _ in range(self.size()):
                with suppress(_Crowded):
                    return super().connect()
            await_(asyncio.sleep(_SHARE_SECONDS))
        return super().connect()


class PrimaryPool:
    """SQLAlchemy's engine and pool, and the watch that keeps them on the right server."""

    def __init__(self, hosts: HostList, options: ConnectorOptions) -> None:
        self._hosts = hosts
        self._is_worker = options.needs_primary
        self._trust_seconds = _WORKER_TRUSTS_SECONDS if self._is_worker else _READER_TRUSTS_SECONDS
        self._held: dict[Any, _OpenConnection] = {}  # By asyncpg's connection.
        self._refusal: CannotConnect | None = None  # The last for having too many connections.
        self._refused_at = float("-inf")
        self._timer: asyncio.TimerHandle | None = None
        self._search: asyncio.Task[None] | None = None
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connect,
            isolation_level="AUTOCOMMIT",
            poolclass=_SharingPool,
            pool_size=options.size,
            max_overflow=0,
            hide_parameters=True,
        )
        event.listen(self.engine.sync_engine, "checkout", self._on_lent)
        event.listen(self.engine.sync_engine, "checkin", self._on_returned)
        event.listen(self.engine.sync_engine, "handle_error", self._on_error)
        event.listen(self.engine.sync_engine, "invalidate", self._on_invalidated)

    @property
    def is_crowded(self) -> bool:
        """Whether the server has just refused a connection because it has too many."""
        return time.monotonic() - self._refused_at < _CROWDED_SECONDS

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._search and self._search.cancel():
            await asyncio.wait([self._search])
        self._close_idle()  # SQLAlchemy would wait for a server that may be silent.
        await self.engine.dispose()

    async def _connect(self) -> Any:
        if self.is_crowded:
            self._share_if_possible()
        try:
            opened = await self._open()
        except CannotConnect as error:
            if error.trouble is Trouble.NO_CONNECTIONS:
                self._refusal = error
                self._refused_at = time.monotonic()
                self._share_if_possible()
            raise
        now = time.monotonic()
        self._held[opened.connection] = _OpenConnection(opened.server, checked_at=now, lent_at=now)
        self._keep_watching()
        return opened.connection

    def _share_if_possible(self) -> None:
        self._forget_closed()
        if self._held:
            raise _Crowded(Trouble.NO_CONNECTIONS, str(self._refusal)) from None

    async def _open(self) -> Opened:
        """Open a connection. If it leads to a new server, cut those that lead to the old one."""
        opened = await self._hosts.open()
        self._forget_closed()
        outdated = [
            connection
            for connection, held in self._held.items()
            if held.server != opened.server
            and (opened.server.is_wanted or not held.server.is_wanted)
        ]
        for connection in outdated:
            connection.terminate()
        if outdated and self._is_worker:  # A client leaves its caller's output alone.
            log.warning("the database has moved to another server", host=str(opened.server.host))
        return opened

    def _on_lent(self, adapted: Any, record: ConnectionPoolEntry, proxy: object) -> None:
        """Note that a connection is in use again, or have SQLAlchemy replace it."""
        if _WAS_RETURNED not in record.info:
            return  # It is new. SQLAlchemy gives up if a replacement is turned down too.
        connection = adapted.driver_connection
        if connection.is_closed():
            raise exc.DisconnectionError
        held = self._held[connection]
        if not held.may_be_lent_again:
            connection.terminate()
            raise exc.DisconnectionError
        held.lent_at = time.monotonic()
        self._keep_watching()
        # No error shows a demoted server on a connection that only reads, as an idle heartbeat's.
        if held.lent_at - held.checked_at > self._trust_seconds:
            if not await_(self._refresh(connection, held.server)):
                connection.terminate()
                raise exc.DisconnectionError
            held.checked_at = time.monotonic()

    async def _refresh(self, connection: Any, server: Server) -> bool:
        """Have a worker's statements planned again, and return whether the server is still wanted.

        A plan that was made for a small table reads all of it. The server would keep that plan
        until autovacuum next comes, and a busy worker's tables grow a hundredfold before then.
        """
        try:
            if self._is_worker and not self._hosts.behind_pooler:  # There no plan is kept.
                await connection.execute("DISCARD PLANS")
            return (await self._hosts.ask_server(connection, server.host)).is_wanted
        except Exception:
            return False
        except BaseException:
            connection.terminate()  # It is in the middle of a statement.
            raise

    def _on_returned(self, adapted: Any, record: ConnectionPoolEntry) -> None:
        if adapted is None:
            return
        record.info[_WAS_RETURNED] = True
        if held := self._held.get(adapted.driver_connection):
            held.lent_at = None

    def _on_error(self, context: ExceptionContext) -> Exception | None:
        """Give up all connections, once one has shown that its server is read-only or silent.

        Return an error to raise in place of the driver's, if that one would mislead.
        """
        error = context.sqlalchemy_exception or context.original_exception
        lent = context.connection
        if lent is None or lent.closed or lent.invalidated or not isinstance(error, Exception):
            return None
        connection: Any = lent.connection.driver_connection
        if connection.is_closed() and not is_passing(error):
            # asyncpg trips over its own state if it is cut between two steps of a statement.
            context.is_disconnect = True
            return ConnectionError("the connection was closed")
        if trouble_of(error) is Trouble.READ_ONLY:
            context.is_disconnect = True
        if context.is_disconnect:
            self._close_idle()
        return None

    def _on_invalidated(self, adapted: Any, record: ConnectionPoolEntry, reason: object) -> None:
        if isinstance(reason, ServerLost):
            self._close_idle()
            for held in self._held.values():  # These are in use, and may finish their work.
                held.may_be_lent_again = False

    def _close_idle(self) -> None:
        for connection, held in self._held.items():
            if held.lent_at is None:
                connection.terminate()
        self._forget_closed()

    def _forget_closed(self) -> None:
        self._held = {each: held for each, held in self._held.items() if not each.is_closed()}

    def _keep_watching(self) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(
                _SLOW_SECONDS / 2, self._watch, context=contextvars.Context()
            )

    def _watch(self) -> None:
        """Look for the primary if a connection is slow. Come again as long as any is lent."""
        self._timer = None
        self._forget_closed()
        lent = [held.lent_at for held in self._held.values() if held.lent_at is not None]
        if not lent:
            return
        is_searching = self._search is not None and not self._search.done()
        if time.monotonic() - min(lent) > _SLOW_SECONDS and not is_searching:
            self._search = asyncio.create_task(self._look_for_primary())
        self._keep_watching()

    async def _look_for_primary(self) -> None:
        with suppress(CannotConnect):
            opened = await self._open()
            opened.connection.terminate()
        await asyncio.sleep(_SLOW_SECONDS / 2)
