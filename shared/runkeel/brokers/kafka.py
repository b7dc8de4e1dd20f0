"""Kafka: a topic for each command, read by one group, and one topic of events."""

import asyncio
import json
import threading
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message
from confluent_kafka.admin import AdminClient
from faststream import AckPolicy
from faststream.confluent import KafkaBroker, Topic, TopicPartition

from runkeel.brokers import kafka_topics
from runkeel.brokers.adapter import (
    HEADER_ROOM,
    RENEW_SECONDS,
    TIMEOUT,
    UNPREPARED,
    Adapter,
    Emit,
    Interrupted,
    Listener,
    best_effort,
)
from runkeel.brokers.address import Address
from runkeel.brokers.base import Delivery, Fault, Outgoing
from runkeel.brokers.headers import traceparent_in
from runkeel.brokers.in_flight import InFlightCommands, log
from runkeel.brokers.raw_messages import RAW_MESSAGES

POLL_SECONDS = 0.25
NO_TOPIC = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC)
# The errors with which a reply is given up, since another try would fare no better.
REFUSED = (
    *NO_TOPIC,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.INVALID_RECORD,
)


@dataclass(slots=True)
class _Connection:
    """A connected FastStream broker and its admin client."""

    broker: KafkaBroker
    admin: AdminClient
    # An idempotent producer that has lost count of its messages refuses all further ones.
    broken: bool = False


@dataclass(slots=True)
class _Receipt:
    """A command in hand, and its place among those from the same partition."""

    message: Message
    subscriber: Any
    # The partition's commands whose offsets are not yet stored, oldest first.
    partition_queue: deque["_Receipt"]
    committed: bool = False


class Kafka(Adapter[_Connection, _Receipt]):
    """The adapter for Kafka. The workers are one consumer group."""

    max_event_bytes = 1_000_000 - HEADER_ROOM

    def __init__(self, address: Address, namespace: str) -> None:
        super().__init__(address, namespace)
        self._config = kafka_topics.client_config(address)
        self._topics = kafka_topics.Topics(namespace)

    async def _connect(self) -> _Connection:
        last_error: KafkaError | None = None

        def remember(error: KafkaError) -> None:
            nonlocal last_error
            if error.code() != KafkaError._ALL_BROKERS_DOWN:
                last_error = error

        config: Any = {**self._config, "error_cb": remember}
        broker = KafkaBroker(
            self._address.hosts,
            config=config,
            acks="all",
            enable_idempotence=True,
            # Or any caller's reply_to would create a topic.
            allow_auto_create_topics=False,
            # As the Java client does, so that a key has one partition whoever publishes it.
            partitioner="murmur2_random",
            graceful_timeout=None,
            apply_types=False,
            logger=None,
        )
        await broker.connect()
        connection = _Connection(broker, broker.config.admin.client)
        try:
            # The clients connect lazily, so only a question shows that the cluster answers.
            await self._topics.missing(connection.admin)
        except BaseException as error:
            await best_effort(broker.stop())
            if last_error is not None and isinstance(error, Exception):
                raise ConnectionError(last_error.str()) from None
            raise
        return connection

    @asynccontextmanager
    async def _subscriber_connection(self) -> AsyncIterator[_Connection]:
        """Yield a connection for one subscriber, so that replacing the producer spares it."""
        async with asyncio.timeout(TIMEOUT):
            connection = await self._connect()
        try:
            yield connection
        finally:
            # Shielded so that it is still closed, later, if the coordinator is slow to answer.
            await best_effort(asyncio.shield(self._disconnect(connection)))

    def _alive(self, connection: _Connection) -> bool:
        return not connection.broken

    async def _disconnect(self, connection: _Connection) -> None:
        await connection.broker.stop()

    async def _prepare(self, connection: _Connection) -> None:
        await self._topics.create(connection.admin)

    async def _diagnose(self, connection: _Connection) -> list[Fault]:
        return await self._topics.diagnose(connection.admin)

    async def _receive(
        self, connection: _Connection, in_flight: InFlightCommands[_Receipt]
    ) -> None:
        partition_queues: dict[tuple[str | None, int | None], deque[_Receipt]] = defaultdict(deque)
        joined_group = threading.Event()  # The consumer's thread sets it.
        stopping = False

        async def take(message: Message) -> None:
            # It is queued first, so that no offset passes it even if it is never started.
            partition_queue = partition_queues[message.topic(), message.partition()]
            receipt = _Receipt(message, subscriber, partition_queue)
            partition_queue.append(receipt)
            await in_flight.wait_for_room()
            if not stopping:
                in_flight.start(self._delivery(message), receipt)

        async with self._subscriber_connection() as own:
            subscriber = own.broker.subscriber(
                *(Topic(name, declare=False) for name in self._topics.commands),
                group_id=f"{self._namespace}.workers",
                auto_offset_reset="earliest",
                # Despite its name, this only turns on the client's periodic commit. That commits
                # the offsets that `_ack` has stored, since the client is told to store none.
                ack_policy=AckPolicy.ACK_FIRST,
                auto_commit_interval_ms=500,
                session_timeout_ms=8000,
                heartbeat_interval_ms=1000,
                # A worker that has no room for this long leaves its partitions to the others.
                max_poll_interval_ms=30_000,
                fetch_max_wait_ms=100,
                isolation_level="read_committed",
                polling_interval=POLL_SECONDS,
                on_assign=lambda *_: joined_group.set(),
                **RAW_MESSAGES,
            )
            subscriber(take)
            try:
                await subscriber.start()
                while True:
                    self.ready = await self._reachable(own) and joined_group.is_set()
                    await asyncio.sleep(RENEW_SECONDS if self.ready else POLL_SECONDS)
            except asyncio.CancelledError:
                self.ready = False
                stopping = True
                await in_flight.let_finish()
                raise

    async def _reachable(self, connection: _Connection) -> bool:
        """Return whether the cluster answers. The consumer says nothing while it reconnects."""
        try:
            missing = await self._topics.missing(connection.admin, RENEW_SECONDS)
        except ConnectionError as error:
            self._note_problem(error)
            return False
        if missing:
            raise LookupError(f"the topic {missing[0]} is gone")
        return True

    def _delivery(self, message: Message) -> Delivery:
        command = self._topics.commands[str(message.topic())]
        _, timestamp = message.timestamp()
        return Delivery(
            command=command,
            body=message.value() or b"",
            id=f"{command}-{message.partition()}-{message.offset()}-{timestamp}",
            traceparent=_traceparent(message),
        )

    async def _ack(self, receipt: _Receipt) -> None:
        """Store the offset of the last command that has only committed ones before it.

        An offset acknowledges all before it, so it must never pass a command that is in hand.
        """
        receipt.committed = True
        queue = receipt.partition_queue
        last_committed = None
        while queue and queue[0].committed:
            last_committed = queue.popleft().message
        if last_committed is not None:
            receipt.subscriber.consumer.consumer.store_offsets(message=last_committed)

    async def _send(
        self, connection: _Connection, destination: str, body: bytes, message_id: str
    ) -> None:
        try:
            await _produce(connection, destination, body, _command_key(body))
        except KafkaException as error:
            reason = kafka_topics.reason_for(error)
            if reason.code() == KafkaError._MSG_TIMED_OUT:
                raise Interrupted(reason.str()) from None
            cause = UNPREPARED if reason.code() in NO_TOPIC else reason.str()
            raise ConnectionError(cause) from None

    async def _publish(self, connection: _Connection, event: Outgoing) -> None:
        await _produce(connection, self._topics.events, event.body, event.key)

    async def _reply(self, connection: _Connection, destination: str, event: Outgoing) -> None:
        try:
            await _produce(connection, destination, event.body, event.key)
        except KafkaException as error:
            reason = kafka_topics.reason_for(error)
            if reason.code() not in REFUSED:
                raise
            log.warning("reply_refused", topic=destination, cause=reason.str())

    @asynccontextmanager
    async def _listener(self) -> AsyncIterator[Listener]:
        connection = await self._connected()
        topic = self._topics.events
        if topic in await self._topics.missing(connection.admin):
            raise LookupError(UNPREPARED)
        end_offsets = await self._topics.event_end_offsets(connection.admin)

        async def listen(emit: Emit) -> None:
            async def take(message: Message) -> None:
                await emit(message.value() or b"")

            async with self._subscriber_connection() as own:
                subscriber = own.broker.subscriber(
                    partitions=[
                        TopicPartition(topic, partition, offset, declare=False)
                        for partition, offset in end_offsets.items()
                    ],
                    # It joins no group, and commits nothing under this name.
                    group_id=f"{self._namespace}.listeners",
                    ack_policy=AckPolicy.MANUAL,
                    auto_offset_reset="earliest",
                    fetch_max_wait_ms=100,
                    polling_interval=POLL_SECONDS,
                    **RAW_MESSAGES,
                )
                subscriber(take)
                await subscriber.start()
                # The consumer reconnects by itself and keeps its place, so only a cancel ends this.
                await asyncio.Future()

        yield listen


async def _produce(connection: _Connection, topic: str, body: bytes, key: str | None) -> None:
    """Publish a message, and wait for the cluster to confirm it."""
    try:
        report = await connection.broker.publish(body, topic, key=key, no_confirm=True)
        # The producer's thread answers this future even if the caller has given up.
        await asyncio.shield(report)
    except KafkaException as error:
        reason = kafka_topics.reason_for(error)
        if reason.fatal() or reason.code() == KafkaError._FATAL:
            connection.broken = True
        raise


def _traceparent(message: Message) -> str | None:
    # The client raises on a header whose name is not UTF-8.
    with suppress(ValueError, SystemError):
        return traceparent_in(dict(message.headers() or ()))
    return None


def _command_key(body: bytes) -> str | None:
    """Return the key that keeps a session's turns, or else a run's commands, in one partition."""
    with suppress(ValueError, RecursionError, AttributeError):
        command = json.loads(body)
        key = command.get("session_id") or command.get("run_id")
        if isinstance(key, str) and key.isprintable():
            return key
    return None
