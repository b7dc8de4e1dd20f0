"""Live messages on Kafka: a topic for each caller's token, and one for the tokens of runs.

A topic is too costly to make for one run, so those from `token_for_run` share one. In both the key
is the token, which keeps a run's messages in order.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence, Set
from contextlib import asynccontextmanager
from typing import Any

from confluent_kafka import KafkaException, Message

from runkeel.brokers.base import LiveFeed, LiveOutgoing, TakeLive, live_address
from runkeel.brokers.kafka_connection import KafkaConnection, content_headers, subscriber_at
from runkeel.brokers.kafka_topics import Topics, end_offsets
from runkeel.messages.live import is_token_for_run


class KafkaLive:
    """The `LiveTransport` of Kafka."""

    def __init__(self, namespace: str, topics: Topics) -> None:
        self.namespace = namespace
        self.shared_topic = topics.live
        self._lost = 0

    def topic_for(self, token: str) -> str:
        return self.shared_topic if is_token_for_run(token) else live_address(self.namespace, token)

    async def publish(
        self, connection: KafkaConnection, messages: Sequence[LiveOutgoing], content_type: str
    ) -> int:
        """Wait for no report, or one caller's missing topic would hold up all other streams."""
        headers = content_headers(content_type)
        for reply_to, body in messages:
            try:
                report = await connection.broker.publish(
                    body, self.topic_for(reply_to), key=reply_to, headers=headers, no_confirm=True
                )
            except KafkaException:
                self._lost += 1
            else:
                report.add_done_callback(self._count_if_lost)
        lost, self._lost = self._lost, 0
        return lost

    def _count_if_lost(self, report: asyncio.Future[Any]) -> None:
        self._lost += report.exception() is not None

    @asynccontextmanager
    async def feed(self, connection: KafkaConnection, take: TakeLive) -> AsyncIterator[LiveFeed]:
        yield _Feed(connection, self, take)


class _Feed:
    """A subscriber for each topic. They all end with their connection."""

    def __init__(self, connection: KafkaConnection, live: KafkaLive, take: TakeLive) -> None:
        self._connection = connection
        self._live = live
        self._take = take
        self._keys: set[bytes] = set()
        self._subscribers: dict[str, Any] = {}

    async def subscribe(self, tokens: Set[str]) -> None:
        self._keys |= {token.encode() for token in tokens}
        topics = set(map(self._live.topic_for, tokens)) - self._subscribers.keys()
        await asyncio.gather(*map(self._start, topics))

    async def unsubscribe(self, tokens: Set[str]) -> None:
        self._keys -= {token.encode() for token in tokens}
        topics = set(map(self._live.topic_for, tokens)) - {self._live.shared_topic}
        ended = [self._subscribers.pop(topic) for topic in topics & self._subscribers.keys()]
        await asyncio.gather(*(subscriber.stop() for subscriber in ended))

    async def check(self) -> None:
        """Do nothing: a consumer reconnects by itself."""

    async def _start(self, topic: str) -> None:
        async def take(message: Message) -> None:
            if message.key() in self._keys:
                self._take(message.value() or b"")

        try:
            offsets = await end_offsets(self._connection.admin, topic)
        except (LookupError, PermissionError):
            return  # This token's readers go by the record, and the others are not disturbed.
        group = f"{self._live.namespace}.listeners"
        subscriber = subscriber_at(self._connection, topic, offsets, group=group)
        subscriber(take)
        await subscriber.start()
        self._subscribers[topic] = subscriber
