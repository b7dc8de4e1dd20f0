"""Live messages on RabbitMQ: transient messages to the exchange, which drops what nobody binds."""

import uuid
from collections.abc import AsyncIterator, Sequence, Set
from contextlib import asynccontextmanager

from aio_pika.abc import AbstractIncomingMessage
from aiormq import spec
from aiormq.abc import AbstractChannel
from faststream import AckPolicy
from faststream.rabbit import RabbitQueue

from runkeel.brokers.base import LiveFeed, LiveOutgoing, TakeLive, live_address
from runkeel.brokers.rabbitmq_connection import RabbitConnection, spare_channel
from runkeel.brokers.raw_messages import RAW_MESSAGES

# The queue goes with its reader's connection. These bound it while that reader is paused.
_READERS_QUEUE = {"x-message-ttl": 60_000, "x-max-length-bytes": 2**24}


class RabbitLive:
    """The `LiveTransport` of RabbitMQ."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace

    async def publish(
        self, connection: RabbitConnection, messages: Sequence[LiveOutgoing], content_type: str
    ) -> int:
        # Not the events' channel, which waits for confirms, and which a refusal would close.
        if connection.live_channel is None or connection.live_channel.is_closed:
            connection.live_channel = await connection.open_channel(publisher_confirms=False)
        for reply_to, body in messages:
            await connection.live_channel.basic_publish(
                body,
                exchange=self._namespace,
                routing_key=live_address(self._namespace, reply_to),
                properties=spec.Basic.Properties(content_type=content_type, delivery_mode=1),
            )
        return 0

    @asynccontextmanager
    async def feed(self, connection: RabbitConnection, take: TakeLive) -> AsyncIterator[LiveFeed]:
        async def take_message(message: AbstractIncomingMessage) -> None:
            take(message.body)

        queue = f"{self._namespace}.listeners.{uuid.uuid4().hex}"
        async with spare_channel(connection) as channel:
            await channel.queue_declare(queue, exclusive=True, arguments=dict(_READERS_QUEUE))
            subscriber = connection.broker.subscriber(
                RabbitQueue(queue, declare=False), ack_policy=AckPolicy.ACK_FIRST, **RAW_MESSAGES
            )
            subscriber(take_message)
            await connection.broker.start()
            yield _Feed(connection, channel, self._namespace, queue)


class _Feed:
    """One queue, which is bound to the exchange for each token."""

    def __init__(
        self, connection: RabbitConnection, channel: AbstractChannel, namespace: str, queue: str
    ) -> None:
        self._connection = connection
        self._channel = channel
        self._namespace = namespace
        self._queue = queue

    async def subscribe(self, tokens: Set[str]) -> None:
        for token in tokens:
            key = live_address(self._namespace, token)
            await self._channel.queue_bind(self._queue, self._namespace, key)

    async def unsubscribe(self, tokens: Set[str]) -> None:
        for token in tokens:
            key = live_address(self._namespace, token)
            await self._channel.queue_unbind(self._queue, self._namespace, key)

    async def check(self) -> None:
        if self._connection.lost.is_set():
            raise ConnectionError("the connection or the queue was lost")
