"""Kafka: a topic for each command, read by one group, and one topic of events.

It is not proven: only librdkafka's mock cluster has ever been on the other side.
"""

import asyncio
import json
import threading
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message
from faststream.confluent import KafkaBroker

from runkeel.brokers import kafka_errors, kafka_topics
from runkeel.brokers.adapter import (
    HEADER_ROOM,
    RENEW_SECONDS,
    UNPREPARED,
    Emit,
    Interrupted,
    Listener,
    best_effort,
)
from runkeel.brokers.address import Address
from runkeel.brokers.base import Delivery, Fault, Outgoing
from runkeel.brokers.bookmarks import AdapterWithBookmarks
from runkeel.brokers.headers import traceparent_in
from runkeel.brokers.in_flight import InFlightCommands
from runkeel.brokers.kafka_bookmarks import KafkaBookmarks
from runkeel.brokers.kafka_connection import (
    POLL_SECONDS,
    KafkaConnection,
    content_headers,
    group_subscriber,
    subscriber_at,
)
from runkeel.brokers.kafka_live import KafkaLive
from runkeel.core.uploads import advice_on_size
from runkeel.logs import log

# A consumer reports an error once, and never that it is over. After this long a new one tries.
RECHECK_SECONDS = 10.0
# A worker that has no room for this long leaves its partitions to the others.
_LONGEST_FULL_SECONDS = 30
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
class _Receipt:
    """A command in hand, and its place among those from the same partition."""

    message: Message
    subscriber: Any
    # The partition's commands whose offsets are not yet stored, oldest first.
    partition_queue: deque["_Receipt"]
    committed: bool = False


@dataclass(slots=True)
class _Membership:
    """What a worker's consumer, from its own thread, has said of its place in the group."""

    joined: threading.Event = field(default_factory=threading.Event)
    error: str | None = None


class Kafka(AdapterWithBookmarks[KafkaConnection, _Receipt]):
    """The adapter for Kafka. The workers are one consumer group."""

    max_event_bytes = 1_000_000 - HEADER_ROOM

    def __init__(self, address: Address, namespace: str) -> None:
        super().__init__(address, namespace)
        self._config = kafka_topics.client_config(address)
        self._topics = kafka_topics.Topics(namespace)
        self._live = KafkaLive(namespace, self._topics)
        self._bookmarks = KafkaBookmarks(namespace, self._topics, self._subscriber_connection)
        self._group = f"{namespace}.workers"
        self._was_refused = False

    async def _connect(self) -> KafkaConnection:
        server_errors: deque[str] = deque(maxlen=1)

        def remember(error: KafkaError) -> None:
            if error.code() != KafkaError._ALL_BROKERS_DOWN:
                server_errors.append(error.str())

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
        connection = KafkaConnection(broker, broker.config.admin.client, server_errors)
        try:
            # The clients connect lazily, so only a question shows that the cluster answers.
            await self._topics.describe(connection.admin)
        except BaseException as error:
            await best_effort(broker.stop())
            if server_errors and isinstance(error, Exception):
                raise ConnectionError(server_errors[0]) from None
            raise
        return connection

    def _alive(self, connection: KafkaConnection) -> bool:
        return not connection.broken

    async def _disconnect(self, connection: KafkaConnection) -> None:
        await connection.broker.stop()

    async def _prepare(self, connection: KafkaConnection) -> None:
        await self._topics.create(connection.admin)

    async def _diagnose(self, connection: KafkaConnection) -> list[Fault]:
        if faults := await self._topics.unusable(connection.admin):
            return faults
        config = {**self._config, "bootstrap.servers": ",".join(self._address.hosts)}
        in_reading, in_settings = await asyncio.gather(
            asyncio.to_thread(kafka_errors.try_reading, config, self._group, self._topics.commands),
            self._topics.diagnose(connection.admin),
        )
        return in_reading + in_settings

    async def _receive(
        self, connection: KafkaConnection, in_flight: InFlightCommands[_Receipt]
    ) -> None:
        partition_queues: dict[tuple[str | None, int | None], deque[_Receipt]] = defaultdict(deque)
        membership = _Membership()
        stopping = False

        def note_error(message: Message) -> None:
            if cause := kafka_errors.trouble_in(message, group=self._group):
                membership.error = cause

        async def take(message: Message) -> None:
            # It is queued first, so that no offset passes it even if it is never started.
            partition_queue = partition_queues[message.topic(), message.partition()]
            receipt = _Receipt(message, subscriber, partition_queue)
            partition_queue.append(receipt)
            await in_flight.wait_for_room()
            if not stopping:
                in_flight.start(self._delivery(message), receipt)

        async with self._subscriber_connection() as own:
            subscriber = group_subscriber(
                own,
                self._topics.commands,
                group=self._group,
                busy_seconds=_LONGEST_FULL_SECONDS,
                on_assign=lambda *_: membership.joined.set(),
            )
            subscriber(take)
            try:
                await subscriber.start()
                kafka_errors.report_errors(subscriber, note_error)
                await self._watch(own, membership)
            except asyncio.CancelledError:
                self.ready = False
                stopping = True
                await in_flight.let_finish()
                raise

    async def _watch(self, connection: KafkaConnection, membership: _Membership) -> None:
        """Keep `ready` true to the facts. Raise a while after the consumer has had an error."""
        check_at = 0.0
        while membership.error is None:
            if time.monotonic() >= check_at:
                usable = await self._reachable(connection) and membership.joined.is_set()
                # A topic is refused only once the group is joined, so that needs a second look.
                self.ready = usable and not self._was_refused
                self._was_refused &= not usable
                check_at = time.monotonic() + (RENEW_SECONDS if usable else 0)
            await asyncio.sleep(POLL_SECONDS)
        self.ready = False
        self._was_refused = True
        error = ConnectionError(membership.error)
        self._note_problem(error)
        # Meanwhile it serves the topics that it can read, and spares the group a rebalance.
        await asyncio.sleep(RECHECK_SECONDS)
        raise error

    async def _reachable(self, connection: KafkaConnection) -> bool:
        """Return whether the cluster answers. The consumer says nothing while it reconnects."""
        try:
            missing = await self._topics.missing(connection.admin, RENEW_SECONDS)
        except ConnectionError as error:
            said = connection.server_errors
            self._note_problem(ConnectionError(said[0]) if said else error)
            return False
        connection.server_errors.clear()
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
        self, connection: KafkaConnection, destination: str, body: bytes, message_id: str
    ) -> None:
        try:
            await _produce(connection, destination, body, _command_key(body))
        except KafkaException as error:
            reason = kafka_topics.reason_for(error)
            if reason.code() == KafkaError._MSG_TIMED_OUT:
                raise Interrupted(reason.str()) from None
            cause = UNPREPARED if reason.code() in NO_TOPIC else reason.str()
            if reason.code() == KafkaError.MSG_SIZE_TOO_LARGE:
                cause += advice_on_size(body)
            raise ConnectionError(cause) from None

    @property
    def _event_headers(self) -> dict[str, str]:
        return content_headers(self.event_content_type)

    async def _publish(self, connection: KafkaConnection, event: Outgoing) -> None:
        await _produce(connection, self._topics.events, event.body, event.key, self._event_headers)

    async def _reply(self, connection: KafkaConnection, destination: str, event: Outgoing) -> None:
        try:
            await _produce(connection, destination, event.body, event.key, self._event_headers)
        except KafkaException as error:
            reason = kafka_topics.reason_for(error)
            if reason.code() not in REFUSED:
                raise
            log.warning("reply_refused", topic=destination, cause=reason.str())

    @asynccontextmanager
    async def _listener(self) -> AsyncIterator[Listener]:
        connection = await self._connected()
        topic = self._topics.events
        end_offsets = await kafka_topics.end_offsets(connection.admin, topic)
        group = f"{self._namespace}.listeners"

        def warn(message: Message) -> None:
            error = message.error()
            # A listener needs no right to its group, though the client asks.
            if error and error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
                cause = kafka_errors.explain(error, group=group, topic=topic)
                self._warn_unavailable(ConnectionError(cause))

        async def listen(emit: Emit) -> None:
            async def take(message: Message) -> None:
                await emit(message.value() or b"")

            async with self._subscriber_connection() as own:
                subscriber = subscriber_at(own, topic, end_offsets, group=group)
                subscriber(take)
                await subscriber.start()
                kafka_errors.report_errors(subscriber, warn)
                # The consumer reconnects by itself and keeps its place, so only a cancel ends this.
                await asyncio.Future()

        yield listen


async def _produce(
    connection: KafkaConnection,
    topic: str,
    body: bytes,
    key: str | None,
    headers: dict[str, str] | None = None,
) -> None:
    """Publish a message, and wait for the cluster to confirm it."""
    try:
        report = await connection.broker.publish(
            body, topic, key=key, headers=headers, no_confirm=True
        )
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
