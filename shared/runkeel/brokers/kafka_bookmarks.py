"""Bookmarks on Kafka: each is a consumer group on the topic of events."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, contextmanager, suppress

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient

from runkeel.brokers import kafka_errors
from runkeel.brokers.adapter import TIMEOUT
from runkeel.brokers.held_events import HeldEvent, HeldEvents
from runkeel.brokers.kafka_connection import POLL_SECONDS, KafkaConnection, group_subscriber
from runkeel.brokers.kafka_topics import Topics, end_offsets, reason_for

# A listener that is busy with one event for this long leaves its partitions to the others.
_LONGEST_BUSY_SECONDS = 30 * 60
_REMOVED = "removed"  # In the metadata of an offset.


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
        admin, group = connection.admin, self._group(name)
        ends = await end_offsets(admin, self._topics.events)
        # A listener that has been first is already a member.
        with suppress(_HasMembers), _explained(group):
            if not await self._exists(admin, group, ends):
                await self._commit(admin, group, ends)

    async def remove(self, connection: KafkaConnection, name: str) -> None:
        """Mark the group's offsets as void, and leave it to expire.

        A request to delete it can crash the client's process if the cluster does not take those.
        """
        admin, group = connection.admin, self._group(name)
        ends = await end_offsets(admin, self._topics.events)
        with _explained(group):
            if await self._exists(admin, group, ends):
                await self._commit(admin, group, ends, note=_REMOVED)

    async def read(self, connection: KafkaConnection, name: str, held_events: HeldEvents) -> None:
        group, causes = self._group(name), []

        def note_error(message: Message) -> None:
            if cause := kafka_errors.trouble_in(message, group=group):
                causes.append(cause)

        async def take(message: Message) -> None:
            async def store_offset() -> None:
                subscriber.consumer.consumer.store_offsets(message=message)

            held_events.put(HeldEvent(body=message.value() or b"", acknowledge=store_offset))
            await held_events.wait_until_empty()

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

    async def _exists(self, admin: AdminClient, group: str, partitions: Iterable[int]) -> bool:
        asked = [TopicPartition(self._topics.events, partition) for partition in partitions]
        request = [ConsumerGroupTopicPartitions(group, asked)]
        answers = admin.list_consumer_group_offsets(request, request_timeout=TIMEOUT)
        found = (await asyncio.wrap_future(answers[group])).topic_partitions
        return any(each.offset >= 0 and each.metadata != _REMOVED for each in found)

    async def _commit(
        self, admin: AdminClient, group: str, offsets: Mapping[int, int], note: str = ""
    ) -> None:
        wanted = [
            TopicPartition(self._topics.events, partition, offset, note)
            for partition, offset in offsets.items()
        ]
        request = [ConsumerGroupTopicPartitions(group, wanted)]
        answers = admin.alter_consumer_group_offsets(request, request_timeout=TIMEOUT)
        for partition in (await asyncio.wrap_future(answers[group])).topic_partitions:
            if partition.error:
                raise KafkaException(partition.error)


class _HasMembers(Exception):
    """Only a group's members can commit for it, as long as it has any."""


@contextmanager
def _explained(group: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        reason = reason_for(error)
        if reason.code() == KafkaError.UNKNOWN_MEMBER_ID:
            raise _HasMembers("the name has listeners: stop them first") from None
        raise ConnectionError(kafka_errors.explain(reason, group=group)) from None
