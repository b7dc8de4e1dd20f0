"""What the four brokers share: time-outs, reconnecting, and errors that hold no secret.

FastStream makes the connections. Its subscribers' defaults lose messages, spin or hang when a
server goes away, so recovery is done here, in one way for all: whatever fails is built again.
"""

import asyncio
import random
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Generic, TypeVar

from runkeel.brokers.address import Address
from runkeel.brokers.base import Handler, Outgoing
from runkeel.brokers.in_flight import SIZE, InFlightCommands, Receipt, log
from runkeel.errors import RunkeelError

TIMEOUT = 5.0
CLOSE_SECONDS = 2.0
# A command whose worker has been silent this long goes to another.
REDELIVER_SECONDS = 6.0
RENEW_SECONDS = 2.0
EVENT_RETENTION_SECONDS = 7 * 24 * 3600
HEADER_ROOM = 4096
UNPREPARED = "it has no place for commands in this namespace: run `runkeel migrate` with its URL"

Connection = TypeVar("Connection")
Emit = Callable[[bytes], Awaitable[None]]
# Passes events on until something fails. Called again, it goes on from where it was.
Listener = Callable[[Emit], Awaitable[None]]


class Adapter(ABC, Generic[Connection, Receipt]):
    max_event_bytes = 2**20 - HEADER_ROOM

    def __init__(self, address: Address, namespace: str) -> None:
        self.ready = False
        self._address = address
        self._namespace = namespace
        self._connection: Connection | None = None
        # Being first in, first out, it also keeps publishes in order across a reconnect.
        self._connecting = asyncio.Lock()
        self._refusal: tuple[float, str] = (0, "")
        self._verify_before_publishing = False

    async def connect(self) -> None:
        async with self._attempt("connect to"):
            await self._connected()

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            await briefly(self._disconnect(connection))

    async def prepare(self) -> None:
        async with self._attempt("prepare", seconds=6 * TIMEOUT):
            await self._prepare(await self._connected())

    async def diagnose(self) -> list[str]:
        async with self._attempt("inspect", seconds=2 * TIMEOUT):
            return await self._diagnose(await self._connected())

    async def send(self, command: str, body: bytes) -> None:
        async with self._attempt("send the command to"):
            await self._send(await self._connected(), f"{self._namespace}.commands.{command}", body)

    async def publish(self, event: Outgoing) -> None:
        if len(event.body) > self.max_event_bytes:
            raise RunkeelError(
                f"An event of {len(event.body)} bytes is over the broker's {self.max_event_bytes}"
            )
        try:
            async with asyncio.timeout(TIMEOUT):
                connection = await self._connected()
                if event.reply_to is None:
                    await self._publish(connection, event)
                else:
                    await self._publish_with_reply(connection, event)
        except Exception as error:
            # The broker may have come back without its streams.
            self._verify_before_publishing = True
            raise self._failure("publish to", error) from None

    async def consume(self, handle: Handler) -> None:
        window = InFlightCommands(handle, self._ack)

        async def receive() -> None:
            try:
                # What was taken before an outage comes again, and would pile up beside itself.
                await window.room(SIZE)
                await self.prepare()
                await self._receive(await self._connected(), window)
            finally:
                self.ready = False

        renewing = asyncio.create_task(self._keep_renewing(window))
        try:
            await self._persist(receive)
        finally:
            renewing.cancel()
            await window.abandon()

    @asynccontextmanager
    async def events(self) -> AsyncIterator[AsyncIterator[bytes]]:
        inbox = _Inbox(SIZE)
        listening = self._listener()
        async with self._attempt("listen to", seconds=2 * TIMEOUT):
            listen = await listening.__aenter__()
        task = asyncio.create_task(self._persist(lambda: listen(inbox.put)))
        try:
            yield inbox
        finally:
            task.cancel()
            await asyncio.wait([task])
            await briefly(listening.__aexit__(None, None, None))

    async def _publish_with_reply(self, connection: Connection, event: Outgoing) -> None:
        destination = f"{self._namespace}.replies.{event.reply_to}"
        reply = asyncio.ensure_future(self._reply(connection, destination, event))
        try:
            await self._publish(connection, event)
            await reply
        finally:
            if not reply.cancel() and not reply.cancelled():
                reply.exception()

    async def _connected(self) -> Connection:
        async with self._connecting:
            if self._connection is None or not self._alive(self._connection):
                await self.close()
                # Callers queued behind a failed attempt share its answer.
                if time.monotonic() < self._refusal[0]:
                    raise ConnectionError(self._refusal[1])
                try:
                    async with asyncio.timeout(TIMEOUT):
                        self._connection = await self._connect()
                except Exception as error:
                    self._refusal = (time.monotonic() + 0.1, self._address.explain(error))
                    raise
            connection = self._connection
            if self._verify_before_publishing:
                self._verify_before_publishing = False
                await self._prepare(connection)
            return connection

    @asynccontextmanager
    async def _attempt(self, action: str, seconds: float = TIMEOUT) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                yield
        except Exception as error:
            # The cause is dropped because a library's exception may hold the URL.
            raise self._failure(action, error) from None

    def _failure(self, action: str, error: Exception) -> RunkeelError:
        cause = self._address.explain(error)
        return RunkeelError(f"Cannot {action} the broker at {self._address}: {cause}")

    async def _persist(self, work: Callable[[], Awaitable[None]]) -> None:
        task = asyncio.current_task()
        assert task is not None
        delay, quiet_until = 0.1, 0.0
        while True:
            started = time.monotonic()
            try:
                await work()
            except Exception as error:
                if time.monotonic() > quiet_until and not task.cancelling():
                    quiet_until = time.monotonic() + 10
                    cause = self._address.explain(error)
                    log.warning("broker_unavailable", broker=str(self._address), cause=cause)
            # Client libraries swallow a cancellation that lands in the wrong place.
            if task.cancelling():
                raise asyncio.CancelledError
            delay = 0.1 if time.monotonic() - started > TIMEOUT else min(delay * 2, 2)
            await asyncio.sleep(delay * random.uniform(0.75, 1))

    async def _keep_renewing(self, window: InFlightCommands[Receipt]) -> None:
        task = asyncio.current_task()
        while task is not None and not task.cancelling():
            await asyncio.sleep(RENEW_SECONDS)
            if self._connection is not None and (receipts := window.receipts):
                await briefly(self._renew(self._connection, receipts))

    async def _renew(self, connection: Connection, receipts: list[Receipt]) -> None:
        """Say that these commands are still in hand, where heartbeats do not say it already."""

    @abstractmethod
    async def _connect(self) -> Connection: ...

    @abstractmethod
    def _alive(self, connection: Connection) -> bool: ...

    @abstractmethod
    async def _disconnect(self, connection: Connection) -> None: ...

    @abstractmethod
    async def _prepare(self, connection: Connection) -> None: ...

    @abstractmethod
    async def _diagnose(self, connection: Connection) -> list[str]: ...

    @abstractmethod
    async def _receive(self, connection: Connection, window: InFlightCommands[Receipt]) -> None:
        """Set `ready` and fill the window until something fails."""

    @abstractmethod
    async def _ack(self, receipt: Receipt) -> None: ...

    @abstractmethod
    async def _send(self, connection: Connection, destination: str, body: bytes) -> None: ...

    @abstractmethod
    async def _publish(self, connection: Connection, event: Outgoing) -> None: ...

    @abstractmethod
    async def _reply(self, connection: Connection, destination: str, event: Outgoing) -> None:
        """Publish the caller's copy. A destination that refuses it must not block the outbox."""

    @abstractmethod
    def _listener(self) -> AbstractAsyncContextManager[Listener]: ...


class _Inbox(asyncio.Queue[bytes]):
    """Unlike a generator, it survives a time-out around the wait for the next event."""

    def __aiter__(self) -> "_Inbox":
        return self

    async def __anext__(self) -> bytes:
        return await self.get()


async def briefly(work: Awaitable[object]) -> None:
    """Try some housekeeping that a dead connection may neither fail nor hold up."""
    with suppress(Exception):
        async with asyncio.timeout(CLOSE_SECONDS):
            await work
