"""Bookmarks on Kafka: each is a consumer group on the topic of events."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from runkeel.brokers import kafka_errors
from runkeel.brokers.adapter import TIMEOUT
from runkeel.brokers.hand import Hand, HeldEvent
from runkeel.brokers.kafka_connection import POLL_SECONDS, KafkaConnection, group_subscriber
from runkeel.brokers.kafka_topics import Topics, end_offsets, reason_for

# A listener that is busy with one event for this long leaves its partitions to the others.
_LONGEST_BUSY_SECONDS = 30 * 60


class KafkaBookmarks:
    """The `Bookmarks` of one namespace on Kafka."""

    def __init__(
        self,
        namespace: str,
        topics: Topics,
        own_connection: Callable[[], AbstractAsyncContextManager[KafkaConnection]],
    ) -> None:
        self._namespace = namespace
        self._topics = topics
        self._own_connection = own_connection

    async def create(self, connection: KafkaConnection, name: str) -> None:
        """Commit each partition's end, since a group with no offset has no place to go on from."""
        admin, group, topic = connection.admin, self._group(name), self._topics.events
        ends = [TopicPartition(topic, *end) for end in (await end_offsets(admin, topic)).items()]
        try:
            if not await _has_offsets(connection, group, ends):
                await _commit(connection, group, ends)
        except KafkaException as error:
            # Another listener may have been first, and a group with a member takes no such commit.
            if reason_for(error).code() != KafkaError.UNKNOWN_MEMBER_ID:
                cause = kafka_errors.explain(reason_for(error), group=group)
                raise ConnectionError(cause) from None

    async def remove(self, connection: KafkaConnection, name: str) -> None:
        group = self._group(name)
        answers = connection.admin.delete_consumer_groups([group], request_timeout=TIMEOUT)
        try:
            await asyncio.wrap_future(answers[group])
        except KafkaException as error:
            if reason_for(error).code() != KafkaError.GROUP_ID_NOT_FOUND:
                raise ConnectionError(reason_for(error).str()) from None

    async def read(self, connection: KafkaConnection, name: str, hand: Hand) -> None:
        group, causes = self._group(name), []

        def note_error(message: Message) -> None:
            if cause := kafka_errors.trouble_in(message, group=group):
                causes.append(cause)

        async def take(message: Message) -> None:
            async def store_offset() -> None:
                subscriber.consumer.consumer.store_offsets(message=message)

            hand.put(HeldEvent(body=message.value() or b"", acknowledge=store_offset))
            await hand.wait_until_empty()

        async with self._own_connection() as own:
            subscriber = group_subscriber(
                own, [self._topics.events], group=group, busy_seconds=_LONGEST_BUSY_SECONDS
            )
            subscriber(take)
            await subscriber.start()
            kafka_errors.report_errors(subscriber, note_error)
            while not causes:
                await asyncio.sleep(POLL_SECONDS)
        raise ConnectionError(causes[0])

    def _group(self, name: str) -> str:
        return f"{self._namespace}.durable.{name}"


async def _has_offsets(
    connection: KafkaConnection, group: str, partitions: list[TopicPartition]
) -> bool:
    names = [TopicPartition(each.topic, each.partition) for each in partitions]
    question = [ConsumerGroupTopicPartitions(group, names)]
    answers = connection.admin.list_consumer_group_offsets(question, request_timeout=TIMEOUT)
    found = await asyncio.wrap_future(answers[group])
    return any(each.offset >= 0 for each in found.topic_partitions)


async def _commit(connection: KafkaConnection, group: str, offsets: list[TopicPartition]) -> None:
    request = [ConsumerGroupTopicPartitions(group, offsets)]
    answers = connection.admin.alter_consumer_group_offsets(request, request_timeout=TIMEOUT)
    committed = await asyncio.wrap_future(answers[group])
    for partition in committed.topic_partitions:
        if partition.error:
            raise KafkaException(partition.error)
