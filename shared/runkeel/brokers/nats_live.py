"""Live messages on NATS: core subjects, which no stream stores."""

from collections.abc import AsyncIterator, Sequence, Set
from contextlib import asynccontextmanager

from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from runkeel.brokers.base import LiveFeed, LiveOutgoing, TakeLive, live_address
from runkeel.brokers.nats_connection import NatsConnection


class NatsLive:
    """The `LiveTransport` of NATS."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace

    async def publish(
        self, connection: NatsConnection, messages: Sequence[LiveOutgoing], content_type: str
    ) -> int:
        headers = {"content-type": content_type}
        for reply_to, body in messages:
            subject = live_address(self._namespace, reply_to)
            await connection.broker.publish(body, subject, headers=headers)
        return 0

    @asynccontextmanager
    async def feed(self, connection: NatsConnection, take: TakeLive) -> AsyncIterator[LiveFeed]:
        yield _Feed(connection, self._namespace, take)


class _Feed:
    """A subscription for each token. They all end with their connection.

    They are made through the client. A FastStream subscriber has one subject, and takes
    milliseconds to build, which a client would spend on each run that it follows.
    """

    def __init__(self, connection: NatsConnection, namespace: str, take: TakeLive) -> None:
        self._connection = connection
        self._namespace = namespace
        self._take = take
        self._subscriptions: dict[str, Subscription] = {}

    async def subscribe(self, tokens: Set[str]) -> None:
        async def take(message: Msg) -> None:
            self._take(message.data)

        for token in tokens:
            subject = live_address(self._namespace, token)
            self._subscriptions[token] = await self._connection.client.subscribe(subject, cb=take)
        # The client writes a ping ahead of what it has buffered, so only the second follows it all.
        await self._connection.client.flush()
        await self._connection.client.flush()

    async def unsubscribe(self, tokens: Set[str]) -> None:
        for token in tokens:
            await self._subscriptions.pop(token).unsubscribe()

    async def check(self) -> None:
        if not self._connection.alive:
            raise ConnectionError("the connection was closed")
