"""Kafka: a topic for each command, read by one group, and one topic of events."""

import asyncio
import json
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition
from faststream import confluent
from faststream.confluent.helpers import AsyncConfluentConsumer

from runkeel.brokers import kafka_topics
from runkeel.brokers.adapter import (
    HEADER_ROOM,
    RENEW_SECONDS,
    TIMEOUT,
    UNPREPARED,
    Adapter,
    Emit,
    Listener,
    briefly,
)
from runkeel.brokers.address import Address
from runkeel.brokers.base import Delivery, Outgoing
from runkeel.brokers.in_flight import SIZE, InFlightCommands, log

POLL_SECONDS = 0.25
NO_TOPIC = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC)
REFUSED = (
    *NO_TOPIC,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.INVALID_RECORD,
)


@dataclass(slots=True)
class _Connection:
    broker: confluent.KafkaBroker
    admin: Any
    # An idempotent producer that has lost count of its messages refuses all further ones.
    broken: bool = False


@dataclass(slots=True)
class _Receipt:
    message: Message
    consumer: AsyncConfluentConsumer
    # The partition's messages in hand, oldest first.
    line: deque["_Receipt"]
    done: bool = False


class Kafka(Adapter[_Connection, _Receipt]):
    max_event_bytes = 1_000_000 - HEADER_ROOM

    def __init__(self, address: Address, namespace: str) -> None:
        super().__init__(address, namespace)
        self._config = kafka_topics.client_config(address)
        self._topics = kafka_topics.Topics(namespace)

    async def _connect(self) -> _Connection:
        errors: list[KafkaError] = []

        def remember(error: KafkaError) -> None:
            if error.code() != KafkaError._ALL_BROKERS_DOWN:
                errors[:] = [error]

        config: Any = {**self._config, "error_cb": remember}
        broker = confluent.KafkaBroker(
            self._address.hosts,
            config=config,
            acks="all",
            enable_idempotence=True,
            # Or any caller's reply_to would create a topic.
            allow_auto_create_topics=False,
            # As the Java client does, so that a key has one partition whoever publishes it.
            partitioner="murmur2_random",
            logger=None,
        )
        await broker.connect()
        connection = _Connection(broker, broker.config.admin.client)
        try:
            await self._topics.missing(connection.admin)
        except BaseException as error:
            await briefly(broker.stop())
            if errors and isinstance(error, Exception):
                raise ConnectionError(errors[0].str()) from None
            raise
        return connection

    def _alive(self, connection: _Connection) -> bool:
        return not connection.broken

    async def _disconnect(self, connection: _Connection) -> None:
        await connection.broker.stop()

    async def _prepare(self, connection: _Connection) -> None:
        await self._topics.create(connection.admin)

    async def _diagnose(self, connection: _Connection) -> list[str]:
        return await self._topics.diagnose(connection.admin)

    async def _receive(self, connection: _Connection, window: InFlightCommands[_Receipt]) -> None:
        consumer = connection.broker.config.builder(
            *map(confluent.Topic, self._topics.commands),
            partitions=(),
            group_id=f"{self._namespace}.workers",
            auto_offset_reset="earliest",
            # Commits only the offsets that `_ack` has stored.
            enable_auto_commit=True,
            auto_commit_interval_ms=500,
            session_timeout_ms=8000,
            heartbeat_interval_ms=1000,
            # A worker whose window stays full this long leaves its partitions to the others.
            max_poll_interval_ms=30_000,
            fetch_max_wait_ms=100,
            isolation_level="read_committed",
        )
        lines: dict[tuple[str | None, int | None], deque[_Receipt]] = {}
        joined, check_at = False, 0.0

        def join(*_: object) -> None:
            nonlocal joined, check_at
            joined, check_at = True, 0.0

        try:
            consumer.consumer.subscribe(list(self._topics.commands), on_assign=join)
            while True:
                for message in await _fetch(consumer, await window.room()):
                    line = lines.setdefault((message.topic(), message.partition()), deque())
                    line.append(_Receipt(message, consumer, line))
                    window.start(self._delivery(message), line[-1])
                if time.monotonic() > check_at:
                    check_at = time.monotonic() + RENEW_SECONDS
                    self.ready = await self._reachable(connection) and joined
        except asyncio.CancelledError:
            self.ready = False
            await window.settle()
            raise
        finally:
            await _leave(consumer)

    async def _reachable(self, connection: _Connection) -> bool:
        """The consumer reconnects by itself, and says nothing while it cannot."""
        if connection is not self._connection:
            raise ConnectionError("the producer was replaced")
        try:
            missing = await self._topics.missing(connection.admin, RENEW_SECONDS)
        except ConnectionError as error:
            if self.ready:
                log.warning("broker_unavailable", broker=str(self._address), cause=str(error))
            return False
        if missing:
            raise LookupError(f"the topic {missing[0]} is gone")
        return True

    def _delivery(self, message: Message) -> Delivery:
        command = self._topics.commands[str(message.topic())]
        identity = f"{command}-{message.partition()}-{message.offset()}-{message.timestamp()[1]}"
        traceparent = None
        # The client raises on a header whose name is not UTF-8.
        with suppress(ValueError, SystemError):
            if isinstance(header := dict(message.headers() or ()).get("traceparent"), bytes):
                traceparent = header.decode()
        return Delivery(command, message.value() or b"", identity, traceparent)

    async def _ack(self, receipt: _Receipt) -> None:
        """An offset acknowledges all before it, so it never passes a command that is in hand."""
        receipt.done, last = True, None
        while receipt.line and receipt.line[0].done:
            last = receipt.line.popleft().message
        if last is not None:
            receipt.consumer.consumer.store_offsets(message=last)

    async def _send(self, connection: _Connection, destination: str, body: bytes) -> None:
        try:
            await _produce(connection, destination, body, _command_key(body))
        except KafkaException as error:
            reason = error.args[0]
            raise ConnectionError(
                UNPREPARED if reason.code() in NO_TOPIC else reason.str()
            ) from None

    async def _publish(self, connection: _Connection, event: Outgoing) -> None:
        await _produce(connection, self._topics.events, event.body, event.key)

    async def _reply(self, connection: _Connection, destination: str, event: Outgoing) -> None:
        try:
            await _produce(connection, destination, event.body, event.key)
        except KafkaException as error:
            if error.args[0].code() not in REFUSED:
                raise
            log.warning("reply_refused", topic=destination, cause=error.args[0].str())

    @asynccontextmanager
    async def _listener(self) -> AsyncIterator[Listener]:
        connection, topic = await self._connected(), self._topics.events
        if topic in await self._topics.missing(connection.admin):
            raise LookupError(UNPREPARED)
        # It joins no group, and commits nothing under this name.
        consumer = connection.broker.config.builder(
            partitions=(),
            group_id=f"{self._namespace}.listeners",
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            fetch_max_wait_ms=100,
        )

        def start_at_the_end(client: Any) -> None:
            partitions = client.list_topics(topic, TIMEOUT).topics[topic].partitions
            ends = [TopicPartition(topic, number) for number in partitions]
            for end in ends:
                end.offset = client.get_watermark_offsets(end, TIMEOUT)[1]
            client.assign(ends)

        async def listen(emit: Emit) -> None:
            while True:
                for message in await _fetch(consumer, SIZE):
                    await emit(message.value() or b"")

        try:
            await asyncio.to_thread(start_at_the_end, consumer.consumer)
            yield listen
        finally:
            await _leave(consumer)


async def _fetch(consumer: AsyncConfluentConsumer, count: int) -> list[Message]:
    # Asking for many at once would hold a lone message back until the time-out.
    first = await consumer.getone(POLL_SECONDS)
    if first is None:
        return []
    return [first, *(await consumer.getmany(0, count - 1) if count > 1 else ())]


async def _leave(consumer: AsyncConfluentConsumer) -> None:
    # Shielded so that it is still closed, later, if the coordinator is slow to answer.
    await briefly(asyncio.shield(consumer.stop()))


async def _produce(connection: _Connection, topic: str, body: bytes, key: str | None) -> None:
    try:
        report = await connection.broker.publish(body, topic, key=key, no_confirm=True)
        # The producer's thread answers this future even if the caller has given up.
        await asyncio.shield(report)
    except KafkaException as error:
        connection.broken |= error.args[0].fatal() or error.args[0].code() == KafkaError._FATAL
        raise


def _command_key(body: bytes) -> str | None:
    """Keeps a session's turns, or else a run's commands, in one partition and so in order."""
    with suppress(ValueError, RecursionError, AttributeError):
        command = json.loads(body)
        key = command.get("session_id") or command.get("run_id")
        if isinstance(key, str) and key.isascii():
            return key
    return None
