"""RabbitMQ: one topic exchange, with a quorum queue of commands and another of events."""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import quote

from aio_pika.abc import AbstractConnection, AbstractIncomingMessage
from aiormq.abc import AbstractChannel
from aiormq.exceptions import ChannelNotFoundEntity, PublishError
from faststream import AckPolicy
from faststream.rabbit import Channel, RabbitBroker, RabbitExchange, RabbitQueue
from faststream.security import BaseSecurity
from pamqp.commands import Basic
from pamqp.header import ContentHeader

from runkeel.brokers.adapter import (
    EVENT_RETENTION_SECONDS,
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

# The server takes back a silent worker's commands after two or three of these.
HEARTBEAT_SECONDS = 3
APP_ID = "runkeel"

QUEUES: dict[str, dict[str, Any]] = {
    # RabbitMQ 4 drops a message after 20 redeliveries, and 3.x does not take -1 for "never".
    "commands": {"x-queue-type": "quorum", "x-delivery-limit": 2**31 - 1},
    # With no queue bound, the exchange would confirm an event and throw it away.
    "events": {
        "x-queue-type": "quorum",
        "x-message-ttl": EVENT_RETENTION_SECONDS * 1000,
        "x-max-length-bytes": 2**30,
    },
}
# Outlives a lost connection or a restart, and goes away if its listener has.
LISTENER_QUEUE: dict[str, Any] = {"x-expires": 300_000, "x-max-length-bytes": 2**28}

# Where logging is not set up, these would print tracebacks for failures that are reported anyway.
for _library in ("aio_pika", "aiormq"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@dataclass(frozen=True, slots=True)
class _Connection:
    broker: RabbitBroker
    client: AbstractConnection
    lost: asyncio.Event


class RabbitMQ(Adapter[_Connection, AbstractIncomingMessage]):
    def __init__(self, address: Address, namespace: str) -> None:
        super().__init__(address, namespace)
        address.allow_options()
        login = f"{quote(address.user, safe='')}:{quote(address.password, safe='')}"
        scheme = "amqps" if address.tls else "amqp"
        self._url = f"{scheme}://{login}@{address.only_host()}{address.path}"
        self._security = BaseSecurity(ssl_context=address.ssl_context())
        self._exchange = RabbitExchange(namespace, declare=False)

    async def _connect(self, channel: Channel | None = None) -> _Connection:
        channel = channel or Channel(publisher_confirms=True, on_return_raises=True)
        lost = asyncio.Event()
        broker = RabbitBroker(
            f"{self._url}?heartbeat={HEARTBEAT_SECONDS}",
            security=self._security,
            default_channel=channel,
            timeout=TIMEOUT - 1,
            app_id=APP_ID,
            graceful_timeout=1,
            # Injection runs in threads, from which messages come back out of order.
            apply_types=False,
            on_close=[lambda *_: lost.set()],
            logger=None,
        )
        client = await broker.connect()
        opened = await broker.config.channel_manager.get_channel()
        opened.close_callbacks.add(lambda *_: lost.set())
        # A deleted queue cancels its consumers and leaves their channel open.
        (await opened.get_underlay_channel()).on_consumer_cancel_callbacks.add(lambda _: lost.set())
        return _Connection(broker, client, lost)

    def _alive(self, connection: _Connection) -> bool:
        return not connection.lost.is_set()

    async def _disconnect(self, connection: _Connection) -> None:
        await connection.client.close()

    async def _prepare(self, connection: _Connection) -> None:
        if not await _exists(connection, "exchange", self._namespace):
            async with _channel(connection) as channel:
                await channel.exchange_declare(self._namespace, exchange_type="topic", durable=True)
        for kind, arguments in QUEUES.items():
            name = f"{self._namespace}.{kind}"
            missing = not await _exists(connection, "queue", name)
            async with _channel(connection) as channel:
                if missing:
                    await channel.queue_declare(name, durable=True, arguments=arguments)
                await channel.queue_bind(name, self._namespace, f"{name}.#")

    async def _diagnose(self, connection: _Connection) -> list[str]:
        problems = []
        wanted = [("queue", f"{self._namespace}.{kind}") for kind in QUEUES]
        for kind, name in (("exchange", self._namespace), *wanted):
            if not await _exists(connection, kind, name):
                problems.append(f"The {kind} {name} is missing: run `runkeel migrate`.")
        return problems

    async def _receive(
        self, connection: _Connection, window: InFlightCommands[AbstractIncomingMessage]
    ) -> None:
        _tolerate_bad_envelopes()
        prefix = f"{self._namespace}.commands."

        async def take(message: AbstractIncomingMessage) -> None:
            command = (message.routing_key or "").removeprefix(prefix)
            # Another publisher may give one id to many messages.
            identity = message.message_id if message.app_id == APP_ID else None
            header = message.headers.get("traceparent")
            traceparent = header if isinstance(header, str) else None
            window.start(Delivery(command, message.body, identity, traceparent), message)

        async with self._subscribed(prefix[:-1], take) as (lost, unsubscribe):
            self.ready = True
            try:
                await lost.wait()
            except asyncio.CancelledError:
                self.ready = False
                await briefly(unsubscribe())
                await window.settle()
                raise
            self.ready = False
        raise ConnectionError("the connection or the queue was lost")

    @asynccontextmanager
    async def _subscribed(
        self, queue: str, take: Callable[[AbstractIncomingMessage], Awaitable[None]]
    ) -> AsyncIterator[tuple[asyncio.Event, Callable[[], Awaitable[None]]]]:
        # Its own connection, since a server short of memory stops reading from publishers.
        async with asyncio.timeout(TIMEOUT):
            connection = await self._connect(Channel(prefetch_count=SIZE))
        try:
            subscriber = connection.broker.subscriber(
                RabbitQueue(queue, declare=False),
                ack_policy=AckPolicy.MANUAL,
                no_reply=True,
                decoder=_undecoded,
            )
            subscriber(take)
            async with asyncio.timeout(TIMEOUT):
                await connection.broker.start()
            yield connection.lost, subscriber.stop
        finally:
            await briefly(self._disconnect(connection))

    async def _ack(self, receipt: AbstractIncomingMessage) -> None:
        await receipt.ack()

    async def _send(self, connection: _Connection, destination: str, body: bytes) -> None:
        try:
            await self._route(connection, destination, body, uuid.uuid4().hex)
        except (PublishError, ChannelNotFoundEntity):
            raise LookupError(UNPREPARED) from None

    async def _publish(self, connection: _Connection, event: Outgoing) -> None:
        await self._route(
            connection, f"{self._namespace}.events.{event.name}", event.body, event.id
        )

    async def _reply(self, connection: _Connection, destination: str, event: Outgoing) -> None:
        await self._route(connection, destination, event.body, f"{event.id}.reply", mandatory=False)

    async def _route(
        self, connection: _Connection, key: str, body: bytes, id: str, *, mandatory: bool = True
    ) -> None:
        await connection.broker.publish(
            body,
            exchange=self._exchange,
            routing_key=key,
            message_id=id,
            content_type="application/json",
            mandatory=mandatory,
            persist=True,
        )

    @asynccontextmanager
    async def _listener(self) -> AsyncIterator[Listener]:
        name = f"{self._namespace}.listeners.{uuid.uuid4().hex}"

        async def declare() -> None:
            async with asyncio.timeout(TIMEOUT), _channel(await self._connected()) as channel:
                await channel.queue_declare(name, durable=True, arguments=LISTENER_QUEUE)
                try:
                    await channel.queue_bind(name, self._namespace, f"{self._namespace}.events.#")
                except ChannelNotFoundEntity:
                    raise LookupError(UNPREPARED) from None

        async def listen(emit: Emit) -> None:
            in_order = asyncio.Lock()

            async def take(message: AbstractIncomingMessage) -> None:
                async with in_order:
                    await emit(message.body)
                await briefly(message.ack())

            await declare()
            async with self._subscribed(name, take) as (lost, _):
                await lost.wait()
            raise ConnectionError("the connection or the queue was lost")

        await declare()
        try:
            yield listen
        finally:
            async with _channel(await self._connected()) as channel:
                await channel.queue_delete(name)


@asynccontextmanager
async def _channel(connection: _Connection) -> AsyncIterator[AbstractChannel]:
    """A channel to spare, since a refusal closes it. aio-pika's own would reopen and try again."""
    if connection.client.transport is None:
        raise ConnectionError("the connection was lost")
    channel = await connection.client.transport.connection.channel()
    try:
        yield channel
    finally:
        await briefly(channel.close())


async def _exists(connection: _Connection, kind: str, name: str) -> bool:
    async with _channel(connection) as channel:
        try:
            if kind == "queue":
                await channel.queue_declare(name, passive=True)
            else:
                await channel.exchange_declare(name, passive=True)
        except ChannelNotFoundEntity:
            return False
    return True


@cache
def _tolerate_bad_envelopes() -> None:
    """Lose a property that cannot be decoded, and those after it, but not the connection.

    A binary correlation id or a timestamp in microseconds would otherwise break it at each
    redelivery. The decoder has no setting for this, so it is changed for the worker's process.
    """

    def tolerant(unmarshal: Callable[[Any, bytes], None]) -> Callable[[Any, bytes], None]:
        def attempt(frame: Any, data: bytes) -> None:
            with suppress(ValueError, OverflowError, OSError):
                unmarshal(frame, data)

        return attempt

    frames: tuple[Any, ...] = (ContentHeader, Basic.Deliver)
    for frame in frames:
        frame.unmarshal = tolerant(frame.unmarshal)


async def _undecoded(message: Any) -> Any:
    """FastStream's decoder would raise on bad JSON before the handler saw it."""
    return message.raw_message
