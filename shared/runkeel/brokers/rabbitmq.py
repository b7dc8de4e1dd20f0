"""RabbitMQ: one topic exchange, with a quorum queue of commands and another of events."""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from aio_pika.abc import AbstractIncomingMessage
from aiormq.exceptions import AMQPConnectionError, ChannelNotFoundEntity, PublishError
from faststream import AckPolicy
from faststream.rabbit import Channel, RabbitBroker, RabbitExchange, RabbitQueue
from faststream.security import BaseSecurity

from runkeel.brokers.adapter import (
    TIMEOUT,
    UNPREPARED,
    Emit,
    Listener,
    best_effort,
)
from runkeel.brokers.address import Address
from runkeel.brokers.base import PLAIN_JSON, Delivery, Fault, Outgoing
from runkeel.brokers.bookmarks import AdapterWithBookmarks
from runkeel.brokers.headers import traceparent_in
from runkeel.brokers.in_flight import MAX_IN_FLIGHT, InFlightCommands
from runkeel.brokers.rabbitmq_bookmarks import RabbitBookmarks, Take
from runkeel.brokers.rabbitmq_connection import QUEUES, RabbitConnection, exists, spare_channel
from runkeel.brokers.rabbitmq_frames import tolerate_undecodable_fields
from runkeel.brokers.rabbitmq_live import RabbitLive
from runkeel.brokers.raw_messages import RAW_MESSAGES

# The server takes back a silent worker's commands after two or three of these.
HEARTBEAT_SECONDS = 3
APP_ID = "runkeel"
_LOST = "the connection or the queue was lost"

# Outlives a lost connection or a restart, and goes away if its listener has.
LISTENER_QUEUE: dict[str, Any] = {"x-expires": 300_000, "x-max-length-bytes": 2**28}

# Where logging is not set up, these would print tracebacks for failures that are reported anyway.
for _library in ("aio_pika", "aiormq"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@dataclass(frozen=True, slots=True)
class _Subscription:
    """A running subscriber. After `stop`, its messages can still be acknowledged."""

    lost: asyncio.Event
    stop: Callable[[], Awaitable[None]]


class RabbitMQ(AdapterWithBookmarks[RabbitConnection, AbstractIncomingMessage]):
    """The adapter for RabbitMQ. All workers consume from one quorum queue."""

    def __init__(self, address: Address, namespace: str) -> None:
        super().__init__(address, namespace)
        address.allow_options()
        scheme = "amqps" if address.tls else "amqp"
        self._url = f"{scheme}://{address.encoded_login}@{address.only_host()}{address.path}"
        self._security = BaseSecurity(ssl_context=address.ssl_context())
        self._exchange = RabbitExchange(namespace, declare=False)
        self._live = RabbitLive(namespace)
        self._bookmarks = RabbitBookmarks(namespace, self._consume_singly)

    async def _connect(self, channel: Channel | None = None) -> RabbitConnection:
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
        amqp_channel = await opened.get_underlay_channel()
        amqp_channel.on_consumer_cancel_callbacks.add(lambda _: lost.set())
        return RabbitConnection(broker, client, lost)

    def _alive(self, connection: RabbitConnection) -> bool:
        return not connection.lost.is_set()

    def _may_be_failover(self, error: Exception) -> bool:
        return super()._may_be_failover(error) or isinstance(error, AMQPConnectionError)

    async def _disconnect(self, connection: RabbitConnection) -> None:
        # The broker's own stop() first closes its channels, and waits for the server's answer.
        await connection.client.close()

    async def _prepare(self, connection: RabbitConnection) -> None:
        if not await exists(connection, "exchange", self._namespace):
            async with spare_channel(connection) as channel:
                await channel.exchange_declare(self._namespace, exchange_type="topic", durable=True)
        for kind, arguments in QUEUES.items():
            name = f"{self._namespace}.{kind}"
            missing = not await exists(connection, "queue", name)
            async with spare_channel(connection) as channel:
                if missing:
                    await channel.queue_declare(name, durable=True, arguments=arguments)
                await channel.queue_bind(name, self._namespace, f"{name}.#")

    async def _diagnose(self, connection: RabbitConnection) -> list[Fault]:
        missing = []
        if not await exists(connection, "exchange", self._namespace):
            missing.append(f"exchange {self._namespace}")
        for kind in QUEUES:
            if not await exists(connection, "queue", f"{self._namespace}.{kind}"):
                missing.append(f"queue {self._namespace}.{kind}")
        return [Fault(f"The {what} is missing: run `runkeel migrate`.") for what in missing]

    async def _receive(
        self, connection: RabbitConnection, in_flight: InFlightCommands[AbstractIncomingMessage]
    ) -> None:
        tolerate_undecodable_fields()
        queue = f"{self._namespace}.commands"

        async def take(message: AbstractIncomingMessage) -> None:
            delivery = Delivery(
                command=(message.routing_key or "").removeprefix(f"{queue}."),
                body=message.body,
                # Another publisher may give one id to many messages.
                id=message.message_id if message.app_id == APP_ID else None,
                traceparent=traceparent_in(message.headers),
            )
            in_flight.start(delivery, message)

        async with self._subscribed(queue, take) as subscription:
            self.ready = True
            try:
                await subscription.lost.wait()
            except asyncio.CancelledError:
                self.ready = False
                await best_effort(subscription.stop())
                await in_flight.let_finish()
                raise
            self.ready = False
        raise ConnectionError(_LOST)

    @asynccontextmanager
    async def _subscribed(
        self, queue: str, take: Take, at_once: int = MAX_IN_FLIGHT
    ) -> AsyncIterator[_Subscription]:
        """Pass a queue's messages to `take`, which has to acknowledge them."""
        # Its own connection, since a server short of memory stops reading from publishers.
        async with asyncio.timeout(TIMEOUT):
            connection = await self._connect(Channel(prefetch_count=at_once))
        try:
            subscriber = connection.broker.subscriber(
                RabbitQueue(queue, declare=False), ack_policy=AckPolicy.MANUAL, **RAW_MESSAGES
            )
            subscriber(take)
            async with asyncio.timeout(TIMEOUT):
                await connection.broker.start()
            yield _Subscription(lost=connection.lost, stop=subscriber.stop)
        finally:
            await best_effort(self._disconnect(connection))

    async def _consume_singly(self, queue: str, take: Take) -> None:
        async with self._subscribed(queue, take, at_once=1) as subscription:
            await subscription.lost.wait()
        raise ConnectionError(_LOST)

    async def _ack(self, receipt: AbstractIncomingMessage) -> None:
        await receipt.ack()

    async def _send(
        self, connection: RabbitConnection, destination: str, body: bytes, message_id: str
    ) -> None:
        try:
            await self._route(connection, destination, body, message_id, PLAIN_JSON)
        except (PublishError, ChannelNotFoundEntity):
            raise LookupError(UNPREPARED) from None

    async def _publish(self, connection: RabbitConnection, event: Outgoing) -> None:
        routing_key = f"{self._namespace}.events.{event.name}"
        await self._route(connection, routing_key, event.body, event.id, self.event_content_type)

    async def _reply(self, connection: RabbitConnection, destination: str, event: Outgoing) -> None:
        await self._route(
            connection,
            destination,
            event.body,
            f"{event.id}.reply",
            self.event_content_type,
            mandatory=False,
        )

    async def _route(
        self,
        connection: RabbitConnection,
        routing_key: str,
        body: bytes,
        message_id: str,
        content_type: str,
        *,
        mandatory: bool = True,
    ) -> None:
        """Publish to the exchange. A `mandatory` message that reaches no queue is an error."""
        await connection.broker.publish(
            body,
            exchange=self._exchange,
            routing_key=routing_key,
            message_id=message_id,
            content_type=content_type,
            mandatory=mandatory,
            persist=True,
        )

    @asynccontextmanager
    async def _listener(self) -> AsyncIterator[Listener]:
        name = f"{self._namespace}.listeners.{uuid.uuid4().hex}"

        async def declare() -> None:
            async with asyncio.timeout(TIMEOUT), spare_channel(await self._connected()) as channel:
                await channel.queue_declare(name, durable=True, arguments=LISTENER_QUEUE)
                try:
                    await channel.queue_bind(name, self._namespace, f"{self._namespace}.events.#")
                except ChannelNotFoundEntity:
                    raise LookupError(UNPREPARED) from None

        async def listen(emit: Emit) -> None:
            one_at_a_time = asyncio.Lock()

            async def take(message: AbstractIncomingMessage) -> None:
                async with one_at_a_time:
                    await emit(message.body)
                await best_effort(message.ack())

            await declare()
            async with self._subscribed(name, take) as subscription:
                await subscription.lost.wait()
            raise ConnectionError(_LOST)

        await declare()
        try:
            yield listen
        finally:
            async with spare_channel(await self._connected()) as channel:
                await channel.queue_delete(name)
