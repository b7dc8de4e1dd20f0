"""What the four brokers share: time-outs, reconnecting, and errors that hold no secret.

FastStream connects, subscribes and publishes. It does not recover from every outage, so recovery
is done here, in one way for all: whatever fails is built again.
"""

import asyncio
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from typing import Generic, NamedTuple, TypeVar

from runkeel.backoff import Backoff
from runkeel.brokers import base
from runkeel.brokers.address import Address
from runkeel.brokers.base import PLAIN_JSON, Fault, Handler, Outgoing
from runkeel.brokers.event_queue import EventQueue
from runkeel.brokers.in_flight import MAX_IN_FLIGHT, InFlightCommands, Receipt
from runkeel.errors import RunkeelError
from runkeel.logs import log
from runkeel.messages.live import is_token_for_run

TIMEOUT = 5.0
CLOSE_SECONDS = 2.0
# How long a caller waits for a failover. One election in a NATS cluster takes up to 9 seconds.
FAILOVER_SECONDS = 30.0
# A command whose worker has been silent this long goes to another.
REDELIVER_SECONDS = 6.0
RENEW_SECONDS = 2.0
EVENT_RETENTION_SECONDS = 7 * 24 * 3600
HEADER_ROOM = 4096
UNPREPARED = "it has no place for commands in this namespace: run `runkeel migrate` with its URL"

_SHARE_FAILURE_SECONDS = 0.1
_SECONDS_BETWEEN_WARNINGS = 10

Connection = TypeVar("Connection")
Result = TypeVar("Result")
# Takes one event's body.
Emit = Callable[[bytes], Awaitable[None]]
# Passes events on until something fails. Called again, it goes on from where it was.
Listener = Callable[[Emit], Awaitable[None]]


class Interrupted(ConnectionError):
    """A failure that a failover causes, and that ends with it."""


class _ConnectFailure(NamedTuple):
    """A failed attempt to connect, whose answer the callers that queued behind it share."""

    cause: str
    shared_until: float


class Adapter(ABC, Generic[Connection, Receipt]):
    """The base of the four real brokers. It implements `Broker`, which documents its methods.

    A subclass fills in the abstract methods at the end, which may raise anything and need no
    time-out. `Connection` is what it connects with, and `Receipt` what it acknowledges with.
    """

    max_event_bytes = 2**20 - HEADER_ROOM
    event_content_type = PLAIN_JSON
    # Whether a new connection can renew and acknowledge the commands that an old one brought.
    keeps_commands_across_connections = False
    _live: base.LiveTransport[Connection]

    def __init__(self, address: Address, namespace: str) -> None:
        self.ready = False
        self._address = address
        self._namespace = namespace
        self._connection: Connection | None = None
        # Being first in, first out, it also keeps publishes in order across a reconnect.
        self._connecting = asyncio.Lock()
        self._connect_failure = _ConnectFailure(cause="", shared_until=0)
        self._prepare_before_next_use = False
        self._last_problem: str | None = None
        self._next_warning_at = 0.0

    @property
    def problem(self) -> str | None:
        return None if self.ready else self._last_problem

    async def connect(self) -> None:
        async with self._attempt("connect to"):
            await self._connected()

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            await best_effort(self._disconnect(connection))

    async def prepare(self) -> None:
        await self._through_failover("prepare", self._prepare, seconds=6 * TIMEOUT)

    async def diagnose(self) -> list[Fault]:
        async with self._attempt("inspect", seconds=2 * TIMEOUT):
            return await self._diagnose(await self._connected())

    async def send(self, command: str, body: bytes) -> None:
        destination = f"{self._namespace}.commands.{command}"
        # Every try has this id. Where the broker filters no repeats, the worker recognises them.
        message_id = uuid.uuid4().hex
        await self._through_failover(
            "send the command to",
            lambda connection: self._send(connection, destination, body, message_id),
        )

    async def publish(self, event: Outgoing) -> None:
        if len(event.body) > self.max_event_bytes:
            raise RunkeelError(
                f"An event of {len(event.body)} bytes is over the broker's {self.max_event_bytes}"
            )
        try:
            async with self._using(TIMEOUT) as connection:
                if event.reply_to is None or is_token_for_run(event.reply_to):
                    await self._publish(connection, event)
                else:
                    await self._publish_with_reply(connection, event)
        except Exception as error:
            # The broker may have come back without its streams.
            self._prepare_before_next_use = True
            self._warn_unavailable(error)
            raise self._failure("publish to", error) from None

    async def consume(self, handle: Handler) -> None:
        in_flight = InFlightCommands(handle, self._ack)

        async def receive() -> None:
            try:
                async with self._using(6 * TIMEOUT) as connection:
                    await self._prepare(connection)
                if in_flight.receipts and not self.keeps_commands_across_connections:
                    # Those in hand come again, and would pile up beside themselves.
                    self.ready = True
                    await in_flight.wait_until_empty()
                    self.ready = False
                async with self._using(None) as connection:
                    await self._receive(connection, in_flight)
            except Exception as error:
                self._note_problem(error)
                raise
            finally:
                self.ready = False

        renewing = asyncio.create_task(self._keep_renewing(in_flight))
        try:
            await self._retry_until_cancelled(receive)
        finally:
            renewing.cancel()
            await in_flight.abandon()

    @asynccontextmanager
    async def events(self) -> AsyncIterator[AsyncIterator[bytes]]:
        queue = EventQueue(MAX_IN_FLIGHT)
        cleanup = AsyncExitStack()
        listen = await self._through_failover(
            "listen to",
            lambda _: cleanup.enter_async_context(self._listener()),
            seconds=2 * TIMEOUT,
        )

        async def listen_once() -> None:
            async with self._using(None):
                await listen(queue.put)

        listening = asyncio.create_task(self._retry_until_cancelled(listen_once))
        try:
            yield queue
        finally:
            listening.cancel()
            await asyncio.wait([listening])
            await best_effort(cleanup.aclose())

    async def publish_live(self, messages: Sequence[base.LiveOutgoing]) -> int:
        async with self._attempt("publish to", seconds=None), self._using(TIMEOUT) as connection:
            return await self._live.publish(connection, messages, self.event_content_type)

    @asynccontextmanager
    async def live(self, take: base.TakeLive) -> AsyncIterator[base.LiveFeed]:
        async with (
            self._attempt("read live messages from", seconds=None),
            self._subscriber_connection() as connection,
            self._live.feed(connection, take) as feed,
        ):
            yield feed

    @asynccontextmanager
    async def _subscriber_connection(self) -> AsyncIterator[Connection]:
        """Yield a connection for one subscriber, so that replacing the shared one spares it."""
        async with asyncio.timeout(TIMEOUT):
            connection = await self._connect()
        try:
            yield connection
        finally:
            # Shielded so that it is still closed, later, if the server is slow to answer.
            await best_effort(asyncio.shield(self._disconnect(connection)))

    async def _publish_with_reply(self, connection: Connection, event: Outgoing) -> None:
        """Publish the event and its caller's copy side by side, and wait for both."""
        destination = f"{self._namespace}.replies.{event.reply_to}"
        reply = asyncio.create_task(self._reply(connection, destination, event))
        try:
            await self._publish(connection, event)
            await reply
        finally:
            if not reply.done():
                reply.cancel()
            elif not reply.cancelled():
                reply.exception()  # Or asyncio would log it as never retrieved.

    async def _connected(self) -> Connection:
        """Return the connection, after replacing it if it is dead."""
        async with self._connecting:
            if self._connection is None or not self._alive(self._connection):
                await self.close()
                self._connection = await self._connect_unless_just_failed()
            connection = self._connection
            if self._prepare_before_next_use:
                self._prepare_before_next_use = False
                await self._prepare(connection)
            return connection

    async def _connect_unless_just_failed(self) -> Connection:
        if time.monotonic() < self._connect_failure.shared_until:
            raise ConnectionError(self._connect_failure.cause)
        try:
            async with asyncio.timeout(TIMEOUT):
                return await self._connect()
        except Exception as error:
            self._connect_failure = _ConnectFailure(
                cause=self._address.explain(error),
                shared_until=time.monotonic() + _SHARE_FAILURE_SECONDS,
            )
            raise

    @asynccontextmanager
    async def _using(self, seconds: float | None) -> AsyncIterator[Connection]:
        """Yield the connection for a limited time, and leave its server if that has failed over."""
        connection = None
        try:
            async with asyncio.timeout(seconds):
                connection = await self._connected()
                yield connection
        except Exception as error:
            connection = connection or self._connection
            if connection is not None and self._may_be_failover(error):
                self._leave(connection)
            raise

    async def _through_failover(
        self,
        action: str,
        work: Callable[[Connection], Awaitable[Result]],
        seconds: float = TIMEOUT,
    ) -> Result:
        """Do work that is safe to repeat, and try it again for as long as a failover may take.

        A broker that cannot be reached to begin with is reported at once, and so is a refusal.
        """
        async with self._attempt(action):
            await self._connected()
        give_up_at = time.monotonic() + FAILOVER_SECONDS
        backoff = Backoff(first=0.1, longest=1)
        while True:
            connection = None
            try:
                async with self._using(seconds) as connection:
                    return await work(connection)
            except Exception as error:
                raise_if_cancelled()
                refused = connection is not None and not self._may_be_failover(error)
                if refused or time.monotonic() > give_up_at:
                    raise self._failure(action, error) from None
            await backoff.sleep()

    @asynccontextmanager
    async def _attempt(self, action: str, seconds: float | None = TIMEOUT) -> AsyncIterator[None]:
        """Limit a block's time, and turn any failure into "Cannot <action> the broker"."""
        try:
            async with asyncio.timeout(seconds):
                yield
        except Exception as error:
            # The cause is dropped because a library's exception may hold the URL.
            raise self._failure(action, error) from None

    def _failure(self, action: str, error: Exception) -> RunkeelError:
        cause = self._address.explain(error)
        return RunkeelError(f"Cannot {action} the broker at {self._address}: {cause}")

    async def _retry_until_cancelled(self, work: Callable[[], Awaitable[None]]) -> None:
        """Start `work` again whenever it ends, with a pause, and an occasional warning."""
        backoff = Backoff(first=0.2, longest=2)
        while True:
            started_at = time.monotonic()
            try:
                await work()
            except Exception as error:
                raise_if_cancelled()
                self._warn_unavailable(error)
            raise_if_cancelled()
            if time.monotonic() - started_at > TIMEOUT:
                backoff.reset()
            await backoff.sleep()

    def _note_problem(self, error: Exception) -> None:
        """Say why no commands are being taken: in the log, and as `problem`."""
        self._last_problem = self._address.explain(error)
        self._warn_unavailable(error)

    def _warn_unavailable(self, error: Exception) -> None:
        if time.monotonic() >= self._next_warning_at:
            self._next_warning_at = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
            cause = self._address.explain(error)
            log.warning("broker_unavailable", broker=str(self._address), cause=cause)

    async def _keep_renewing(self, in_flight: InFlightCommands[Receipt]) -> None:
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            receipts = in_flight.receipts
            if receipts and self._connection is not None:
                await best_effort(self._renew(self._connection, receipts))
            raise_if_cancelled()

    async def _renew(self, connection: Connection, receipts: list[Receipt]) -> None:
        """Say that these commands are still in hand, where heartbeats do not say it already."""

    def _may_be_failover(self, error: Exception) -> bool:
        """Return whether the error may end once another server has taken over."""
        return isinstance(error, TimeoutError | Interrupted)

    def _leave(self, connection: Connection) -> None:
        """Have the connection replaced, where a client would stay on a server that is no use."""

    @abstractmethod
    async def _connect(self) -> Connection:
        """Build a FastStream broker and connect it, with one attempt."""

    @abstractmethod
    def _alive(self, connection: Connection) -> bool:
        """Return whether the connection can still be used. If not, it is replaced."""

    @abstractmethod
    async def _disconnect(self, connection: Connection) -> None:
        """Close the connection, whatever state it is in."""

    @abstractmethod
    async def _prepare(self, connection: Connection) -> None:
        """Create the streams and queues that are missing."""

    @abstractmethod
    async def _diagnose(self, connection: Connection) -> list[Fault]:
        """Return each thing that is missing or could lose messages."""

    @abstractmethod
    async def _receive(self, connection: Connection, in_flight: InFlightCommands[Receipt]) -> None:
        """Set `ready`, and start each command that arrives, until something fails."""

    @abstractmethod
    async def _ack(self, receipt: Receipt) -> None:
        """Tell the broker that this command, and no other, is committed."""

    @abstractmethod
    async def _send(
        self, connection: Connection, destination: str, body: bytes, message_id: str
    ) -> None:
        """Publish a command, and wait for the broker to confirm it."""

    @abstractmethod
    async def _publish(self, connection: Connection, event: Outgoing) -> None:
        """Publish an event, and wait for the broker to confirm it."""

    @abstractmethod
    async def _reply(self, connection: Connection, destination: str, event: Outgoing) -> None:
        """Publish the caller's copy. A destination that refuses it must not block the outbox."""

    @abstractmethod
    def _listener(self) -> AbstractAsyncContextManager[Listener]:
        """Mark the present end of the events, and yield a listener that starts from there."""


async def best_effort(work: Awaitable[object]) -> None:
    """Try some housekeeping that a dead connection may neither fail nor hold up."""
    with suppress(Exception):
        async with asyncio.timeout(CLOSE_SECONDS):
            await work


def raise_if_cancelled() -> None:
    """Raise a cancellation that a client library swallowed, as they do in some places."""
    task = asyncio.current_task()
    if task is not None and task.cancelling():
        raise asyncio.CancelledError
