"""NATS JetStream: a work queue of commands, and a stream of events and replies."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from faststream.nats import NatsBroker, NatsSecurity, NatsToken, NatsUserPassword
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import NoServersError
from nats.js import api
from nats.js.errors import NoStreamResponseError, NotFoundError, ServiceUnavailableError

from runkeel.brokers import nats_streams
from runkeel.brokers.adapter import (
    HEADER_ROOM,
    TIMEOUT,
    UNPREPARED,
    Adapter,
    Emit,
    Listener,
    briefly,
)
from runkeel.brokers.address import Address
from runkeel.brokers.base import Delivery, Outgoing
from runkeel.brokers.in_flight import SIZE, InFlightCommands

# Short, because a paused worker's open pull goes on collecting commands until it expires.
PULL_SECONDS = 3


@dataclass(frozen=True, slots=True)
class _Connection:
    broker: NatsBroker
    client: Client
    # Each open pull's way of hearing at once that the connection has closed.
    pulls: set[asyncio.Event]


class Nats(Adapter[_Connection, Msg]):
    def __init__(self, address: Address, namespace: str) -> None:
        super().__init__(address, namespace)
        address.allow_options()
        self._security = _security(address)
        self._commands = nats_streams.commands(namespace)
        self._events = nats_streams.events(namespace)

    async def _connect(self) -> _Connection:
        errors: list[Exception] = []
        pulls: set[asyncio.Event] = set()

        async def remember(error: Exception) -> None:
            errors[:] = [error]

        async def closed() -> None:
            for pull in pulls:
                pull.set()

        broker = NatsBroker(
            [f"nats://{host}" for host in self._address.hosts],
            security=self._security,
            name="runkeel",
            # The client's own reconnect gives up for good on most server errors, and meanwhile
            # buffers publishes that have already been reported as failed.
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            ping_interval=4,
            max_outstanding_pings=2,
            error_cb=remember,
            closed_cb=closed,
            logger=None,
        )
        try:
            client = await broker.connect()
        except NoServersError as error:
            raise (errors or [error])[0] from None
        _tolerate_bad_envelopes(client)
        self.max_event_bytes = min(self.max_event_bytes, client.max_payload - HEADER_ROOM)
        return _Connection(broker, client, pulls)

    def _alive(self, connection: _Connection) -> bool:
        return connection.client.is_connected

    async def _disconnect(self, connection: _Connection) -> None:
        # The broker's own stop() drains, which waits on a server that may be gone.
        await connection.client.close()

    async def _prepare(self, connection: _Connection) -> None:
        jetstream = connection.client.jetstream()
        try:
            await nats_streams.ensure(jetstream, self._commands, nats_streams.WORKERS)
            events = await nats_streams.ensure(jetstream, self._events)
        except ServiceUnavailableError:
            raise ConnectionError(nats_streams.NO_JETSTREAM) from None
        if (limit := events.max_msg_size or 0) > 0:
            self.max_event_bytes = min(self.max_event_bytes, limit - HEADER_ROOM)

    async def _diagnose(self, connection: _Connection) -> list[str]:
        return await nats_streams.diagnose(connection.client, self._namespace)

    async def _receive(self, connection: _Connection, window: InFlightCommands[Msg]) -> None:
        prefix = len(f"{self._namespace}.commands.")

        async def take(message: Msg) -> None:
            traceparent = message.headers.get("traceparent") if message.headers else None
            identity = "{}-{}".format(*_stored_at(message))
            delivery = Delivery(message.subject[prefix:], message.data, identity, traceparent)
            window.start(delivery, message)

        self.ready = True
        try:
            consumer = f"{self._commands.name}.{nats_streams.WORKERS.durable_name}"
            await _pull(connection, consumer, window.room, take)
        except asyncio.CancelledError:
            self.ready = False
            await window.settle()
            await briefly(asyncio.gather(*(message.nak() for message in window.receipts)))
            raise

    async def _ack(self, receipt: Msg) -> None:
        # Through the present connection, which may not be the one that brought the message.
        if self._connection is not None:
            await self._connection.client.publish(receipt.reply)

    async def _renew(self, connection: _Connection, receipts: list[Msg]) -> None:
        for message in receipts:
            await connection.client.publish(message.reply, Msg.Ack.Progress)

    async def _send(self, connection: _Connection, destination: str, body: bytes) -> None:
        # A body that only its headers push over the limit makes the server close the connection.
        if len(body) > (limit := connection.client.max_payload - HEADER_ROOM):
            raise ValueError(f"its {len(body)} bytes are over the server's limit of {limit}")
        try:
            await connection.broker.publish(
                body, destination, stream=self._commands.name, timeout=TIMEOUT
            )
        except NoStreamResponseError:
            raise LookupError(UNPREPARED) from None

    async def _publish(self, connection: _Connection, event: Outgoing) -> None:
        await self._store(
            connection, f"{self._namespace}.events.{event.name}", event.body, event.id
        )

    async def _reply(self, connection: _Connection, destination: str, event: Outgoing) -> None:
        # The copy shares the event's stream, and with it the duplicate filter.
        await self._store(connection, destination, event.body, f"{event.id}.reply")

    async def _store(self, connection: _Connection, subject: str, body: bytes, id: str) -> None:
        # On the client itself, which takes less than half the CPU of FastStream's publish.
        answer = await connection.client.request(
            subject, body, TIMEOUT, headers={"Nats-Msg-Id": id}
        )
        confirmation = json.loads(answer.data)
        if "seq" not in confirmation or "error" in confirmation:
            raise ConnectionError(confirmation.get("error", {}).get("description", "not stored"))

    @asynccontextmanager
    async def _listener(self) -> AsyncIterator[Listener]:
        stream = str(self._events.name)

        async def subscribe(since: datetime | None) -> api.ConsumerInfo:
            config = nats_streams.listener(self._namespace, since)
            try:
                return (
                    await (await self._connected()).client.jetstream().add_consumer(stream, config)
                )
            except NotFoundError:
                raise LookupError(UNPREPARED) from None

        consumer = await subscribe(None)
        # A time, unlike a sequence number, still means something if the stream is made anew.
        since, resuming = consumer.created, False

        async def room() -> int:
            return SIZE

        async def listen(emit: Emit) -> None:
            nonlocal consumer, resuming

            async def take(message: Msg) -> None:
                nonlocal since
                await emit(message.data)
                since = datetime.fromtimestamp(int(_stored_at(message)[1]) // 1000 / 1e6, UTC)

            if resuming:
                consumer = await subscribe(since)
            resuming = True
            await _pull(await self._connected(), f"{stream}.{consumer.name}", room, take)

        try:
            yield listen
        finally:
            if self._connection is not None:
                await self._connection.client.jetstream().delete_consumer(stream, consumer.name)


async def _pull(
    connection: _Connection,
    consumer: str,
    room: Callable[[], Awaitable[int]],
    take: Callable[[Msg], Awaitable[None]],
) -> None:
    """Keep one pull open, for as many messages as there is room for, until something fails.

    The client's fetch() holds a message back until its batch is full. Here each is taken as it
    arrives, and the server deals them out in turn to all open pulls, which shares the work evenly.
    """
    client, ended, wanted = connection.client, asyncio.Event(), 0
    problem: str | None = None

    async def arrive(message: Msg) -> None:
        nonlocal wanted, problem
        if message.reply:
            await take(message)
            wanted -= 1
        else:
            wanted = 0
            status = message.headers or {}
            if status.get("Status") != "408":
                problem = status.get("Description", "the consumer is gone")
        if wanted <= 0:
            ended.set()

    inbox = client.new_inbox()
    # No byte limit: the pull's size bounds memory, and what is over a limit is dropped unseen.
    subscription = await client.subscribe(inbox, cb=arrive, pending_bytes_limit=0)
    connection.pulls.add(ended)
    try:
        while problem is None:
            wanted = await room()
            ended.clear()
            request = json.dumps({"batch": wanted, "expires": PULL_SECONDS * 10**9}).encode()
            await client.publish(f"$JS.API.CONSUMER.MSG.NEXT.{consumer}", request, reply=inbox)
            async with asyncio.timeout(PULL_SECONDS + TIMEOUT):
                await ended.wait()
        raise ConnectionError(problem)
    finally:
        connection.pulls.discard(ended)
        # Draining takes the messages that are already on their way.
        await briefly(subscription.drain())  # type: ignore[no-untyped-call]
        await briefly(subscription.unsubscribe())


def _tolerate_bad_envelopes(client: Client) -> None:
    """A subject or status line that is not UTF-8 ends the client's read loop at each redelivery."""
    process = client._process_msg

    async def tolerant(sid: int, subject: bytes, reply: bytes, data: bytes, headers: bytes) -> None:
        try:
            await process(sid, subject, reply, data, headers)
        except (UnicodeDecodeError, IndexError):
            await process(sid, subject.decode(errors="replace").encode(), reply, data, b"")

    client._process_msg = tolerant  # type: ignore[method-assign]


def _stored_at(message: Msg) -> tuple[str, str]:
    """The stream sequence and nanosecond time in an ack subject, cheaper than `Msg.metadata`."""
    tokens = message.reply.split(".")
    # The long form has a domain and an account after "$JS.ACK".
    return (tokens[5], tokens[7]) if len(tokens) == 9 else (tokens[7], tokens[9])


def _security(address: Address) -> NatsSecurity:
    context = address.ssl_context()
    if address.password:
        return NatsUserPassword(address.user, address.password, ssl_context=context)
    if address.user:
        return NatsToken(address.user, ssl_context=context)
    return NatsSecurity(ssl_context=context)
