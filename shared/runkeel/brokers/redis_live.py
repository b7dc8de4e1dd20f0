"""Live messages on Redis: Pub/Sub channels, which store nothing.

They pass through the client. FastStream would frame each in a way that only it can read, and take
a connection for each channel.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence, Set
from contextlib import asynccontextmanager

from runkeel.brokers.adapter import best_effort, raise_if_cancelled
from runkeel.brokers.base import LiveFeed, LiveOutgoing, TakeLive, live_address
from runkeel.brokers.redis_connection import RedisConnection

_READ_SECONDS = 1  # Under the socket's own time-out, which a quiet channel would otherwise reach.


class RedisLive:
    """The `LiveTransport` of Redis."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace

    async def publish(
        self, connection: RedisConnection, messages: Sequence[LiveOutgoing], content_type: str
    ) -> int:
        await asyncio.gather(
            *(
                connection.write("PUBLISH", live_address(self._namespace, reply_to), body)
                for reply_to, body in messages
            )
        )
        return 0

    @asynccontextmanager
    async def feed(self, connection: RedisConnection, take: TakeLive) -> AsyncIterator[LiveFeed]:
        feed = _Feed(connection, self._namespace, take)
        try:
            await feed.open()
            yield feed
        finally:
            await feed.close()


class _Feed:
    """One socket that is subscribed to a channel for each token, and the task that reads it."""

    def __init__(self, connection: RedisConnection, namespace: str, take: TakeLive) -> None:
        self._connection = connection
        self._namespace = namespace
        self._take = take
        self._pubsub = connection.client.pubsub()
        self._unconfirmed: set[bytes] = set()
        self._confirmed = asyncio.Event()
        self._reading: asyncio.Task[None] | None = None
        self._failure: Exception | None = None

    async def open(self) -> None:
        await self._pubsub.connect()
        self._reading = asyncio.create_task(self._read())

    async def close(self) -> None:
        if self._reading:
            self._reading.cancel()
        await best_effort(self._pubsub.aclose())

    async def subscribe(self, tokens: Set[str]) -> None:
        self._raise_if_failed()
        self._unconfirmed = self._channels(tokens)
        self._confirmed.clear()
        await self._pubsub.subscribe(*self._unconfirmed)
        await self._confirmed.wait()
        self._raise_if_failed()

    async def unsubscribe(self, tokens: Set[str]) -> None:
        await self._pubsub.unsubscribe(*self._channels(tokens))

    async def check(self) -> None:
        self._raise_if_failed()
        if await self._connection.reaches_replica():
            raise ConnectionError("the server has become a replica")

    def _channels(self, tokens: Set[str]) -> set[bytes]:
        return {live_address(self._namespace, token).encode() for token in tokens}

    def _raise_if_failed(self) -> None:
        if self._failure:
            raise self._failure

    async def _read(self) -> None:
        try:
            while True:
                raise_if_cancelled()
                match await self._pubsub.get_message(timeout=_READ_SECONDS):
                    case {"type": "message", "data": body}:
                        self._take(body)
                    case {"type": "subscribe", "channel": channel}:
                        self._unconfirmed.discard(channel)
                        if not self._unconfirmed:
                            self._confirmed.set()
        except Exception as error:
            self._failure = error
            self._confirmed.set()
