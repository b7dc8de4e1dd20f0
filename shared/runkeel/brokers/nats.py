"""NATS JetStream: a work queue of commands, and a stream of events and replies."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from functools import partial

from nats.aio.msg import Msg
from nats.js.errors import APIError, NoStreamResponseError, NotFoundError, ServiceUnavailableError

from runkeel.brokers import nats_errors, nats_stored, nats_streams
from runkeel.brokers.adapter import (
    HEADER_ROOM,
    TIMEOUT,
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
from runkeel.brokers.in_flight import MAX_IN_FLIGHT, InFlightCommands
from runkeel.brokers.nats_bookmarks import NatsBookmarks
from runkeel.brokers.nats_connection import NatsConnection, StoppedReading, connect_to_any
from runkeel.brokers.nats_live import NatsLive
from runkeel.brokers.nats_security import security_for
from runkeel.brokers.nats_stalls import StallWatch
from runkeel.brokers.nats_stored import Position
from runkeel.core.uploads import advice_on_size
from runkeel.errors import RunkeelError

# A request to a cluster's leader is never answered if that has just died, so it is made again soon.
_ASK_SECONDS = 2.5


class Nats(AdapterWithBookmarks[NatsConnection, Msg]):
    """The adapter for NATS JetStream. All workers pull from one durable consumer."""

    keeps_commands_across_connections = True

    def __init__(self, address: Address, namespace: str) -> None:
        super().__init__(address, namespace)
        address.allow_options("creds", "replicas")
        security_for(address)  # To name a wrong file now.
        self._replicas = _replicas_in(address)
        self._commands = nats_streams.commands(namespace)
        self._events = nats_streams.events(namespace)
        self._stopped_reading = False
        self._live = NatsLive(namespace)
        self._bookmarks = NatsBookmarks(namespace)

    async def _connect(self) -> NatsConnection:
        # The files are read again, so that credentials which were renewed take effect.
        connection = await connect_to_any(self._address.hosts, security_for(self._address))
        self._limit_events_to(connection.client.max_payload)
        return connection

    def _alive(self, connection: NatsConnection) -> bool:
        return connection.alive

    def _may_be_failover(self, error: Exception) -> bool:
        return super()._may_be_failover(error) or nats_errors.may_be_failover(error)

    def _leave(self, connection: NatsConnection) -> None:
        connection.leave()

    async def _disconnect(self, connection: NatsConnection) -> None:
        await connection.close()

    async def _prepare(self, connection: NatsConnection) -> None:
        jetstream = connection.client.jetstream()
        ensure = partial(nats_streams.ensure, jetstream, replicas=self._replicas)
        try:
            await ensure(self._commands, nats_streams.WORKERS)
            events = await ensure(self._events)
        except ServiceUnavailableError as error:
            if nats_errors.jetstream_is_off(error):
                raise ConnectionError(nats_streams.NO_JETSTREAM) from None
            raise
        if events.max_msg_size is not None and events.max_msg_size > 0:
            self._limit_events_to(events.max_msg_size)

    def _limit_events_to(self, message_bytes: int) -> None:
        self.max_event_bytes = min(self.max_event_bytes, message_bytes - HEADER_ROOM)

    async def _diagnose(self, connection: NatsConnection) -> list[Fault]:
        return await nats_streams.diagnose(connection.client, self._namespace)

    async def _receive(self, connection: NatsConnection, in_flight: InFlightCommands[Msg]) -> None:
        self.ready = True
        stream = str(self._commands.name)
        stall_watch = StallWatch(connection.client.jetstream(timeout=_ASK_SECONDS), stream)
        try:
            if self._stopped_reading:
                await self._take_unacknowledged(connection, in_flight)
                self._stopped_reading = False
            await connection.pull(
                stream,
                nats_streams.WORKERS_NAME,
                wait_for_room=in_flight.wait_for_room,
                take=partial(self._take, in_flight),
                after_expiry=stall_watch.look,
            )
        except StoppedReading:
            self._stopped_reading = True
            raise
        except asyncio.CancelledError:
            self.ready = False
            await in_flight.let_finish()
            # Another worker then gets the rest at once.
            await best_effort(asyncio.gather(*(message.nak() for message in in_flight.receipts)))
            raise

    async def _take(self, in_flight: InFlightCommands[Msg], message: Msg) -> None:
        position = Position.of(message)
        delivery = Delivery(
            command=message.subject.removeprefix(f"{self._namespace}.commands."),
            body=message.data,
            id=f"{position.sequence}-{position.nanoseconds}",
            traceparent=traceparent_in(message.headers),
        )
        in_flight.start(delivery, message)

    async def _take_unacknowledged(
        self, connection: NatsConnection, in_flight: InFlightCommands[Msg]
    ) -> None:
        """Take from the stream itself every command that was sent and not acknowledged.

        Among them are the one that stopped the client, and those behind it. Some may be in another
        worker's hands, which is as harmless as any redelivery.
        """
        client = connection.client
        workers = await client.jetstream().consumer_info(
            str(self._commands.name), nats_streams.WORKERS_NAME
        )
        in_hand = {Position.of(message) for message in in_flight.receipts}
        async for stored in nats_stored.unacknowledged(client, workers):
            if stored.position not in in_hand:
                await in_flight.wait_for_room()
                await self._take(in_flight, stored.as_delivered(client, workers))

    async def _ack(self, receipt: Msg) -> None:
        # Through the present connection, which may not be the one that brought the message.
        if self._connection is not None:
            await self._connection.client.publish(receipt.reply)

    async def _renew(self, connection: NatsConnection, receipts: list[Msg]) -> None:
        for message in receipts:
            await connection.client.publish(message.reply, Msg.Ack.Progress)

    async def _send(
        self, connection: NatsConnection, destination: str, body: bytes, message_id: str
    ) -> None:
        # A body that only its headers push over the limit makes the server close the connection.
        limit = connection.client.max_payload - HEADER_ROOM
        if len(body) > limit:
            problem = f"its {len(body)} bytes are over the server's limit of {limit}"
            raise ValueError(problem + advice_on_size(body))
        try:
            await connection.broker.publish(
                body,
                destination,
                headers={"Nats-Msg-Id": message_id},
                stream=self._commands.name,
                timeout=_ASK_SECONDS,
            )
        except NoStreamResponseError:
            # A stream that is electing a leader looks the same as one that does not exist.
            if await self._may_take(connection, destination):
                raise Interrupted("no server answers for the stream of commands") from None
            raise LookupError(UNPREPARED) from None

    async def _may_take(self, connection: NatsConnection, subject: str) -> bool:
        """Return whether a stream has this subject, or the server cannot say so at the moment."""
        try:
            jetstream = connection.client.jetstream(timeout=_ASK_SECONDS)
            await jetstream.find_stream_name_by_subject(subject)
        except (APIError, TimeoutError) as error:
            return self._may_be_failover(error)
        return True

    async def _publish(self, connection: NatsConnection, event: Outgoing) -> None:
        subject = f"{self._namespace}.events.{event.name}"
        await _store(connection, subject, event.body, event.id, self.event_content_type)

    async def _reply(self, connection: NatsConnection, destination: str, event: Outgoing) -> None:
        # The copy shares the event's stream, and with it the duplicate filter.
        await _store(
            connection, destination, event.body, f"{event.id}.reply", self.event_content_type
        )

    @asynccontextmanager
    async def _listener(self) -> AsyncIterator[Listener]:
        listener = _EventListener(self._namespace, self._connected)
        await listener.create_consumer()
        try:
            yield listener.listen
        finally:
            if self._connection is not None:
                await listener.delete_consumer(self._connection)


def _replicas_in(address: Address) -> int | None:
    """Return how many replicas a new stream must have on a cluster, if the URL says."""
    replicas = address.options.get("replicas")
    if replicas is None:
        return None
    if replicas not in ("1", "2", "3", "4", "5"):
        raise RunkeelError("The broker URL's replicas must be a number from 1 to 5")
    return int(replicas)


async def _store(
    connection: NatsConnection, subject: str, body: bytes, message_id: str, content_type: str
) -> None:
    """Publish an event, and wait until a stream has stored it."""
    # `publish(stream=...)` would store the stream's name in a header, for which a team's own
    # stream that copies from ours refuses the event.
    answer = await connection.broker.request(
        body,
        subject,
        headers={"Nats-Msg-Id": message_id, "content-type": content_type},
        correlation_id=message_id,
        timeout=TIMEOUT,
    )
    confirmation = json.loads(answer.body)
    if "seq" not in confirmation or "error" in confirmation:
        raise ConnectionError(confirmation.get("error", {}).get("description", "not stored"))


class _EventListener:
    """One caller's place in the events, read through a temporary consumer.

    After an outage it makes a new consumer, which starts at the time of the last event. A time,
    unlike a sequence number, still means something if the stream is made anew.
    """

    def __init__(self, namespace: str, connected: Callable[[], Awaitable[NatsConnection]]) -> None:
        self._namespace = namespace
        self._stream = str(nats_streams.events(namespace).name)
        self._connected = connected
        self._consumer_name = ""
        self._consumer_is_used = False
        self._stopped_reading = False
        self._resume_at: datetime | None = None
        self._last_sequence = 0

    async def create_consumer(self) -> None:
        jetstream = (await self._connected()).client.jetstream(timeout=_ASK_SECONDS)
        config = nats_streams.listener(self._namespace, self._resume_at)
        try:
            consumer = await jetstream.add_consumer(self._stream, config)
        except NotFoundError:
            raise LookupError(UNPREPARED) from None
        self._consumer_name = consumer.name
        self._resume_at = self._resume_at or consumer.created
        self._last_sequence = nats_stored.last_sent_by(consumer)

    async def delete_consumer(self, connection: NatsConnection) -> None:
        await connection.client.jetstream().delete_consumer(self._stream, self._consumer_name)

    async def listen(self, emit: Emit) -> None:
        """Pass events on until something fails."""

        async def take(message: Msg) -> None:
            await emit(message.data)
            position = Position.of(message)
            self._last_sequence = position.sequence
            self._resume_at = position.time

        async def batch_size() -> int:
            return MAX_IN_FLIGHT

        if self._stopped_reading:
            await self._emit_unread(emit)
            self._stopped_reading = False
        if self._consumer_is_used:
            await self.create_consumer()
        self._consumer_is_used = True
        connection = await self._connected()
        try:
            await connection.pull(
                self._stream, self._consumer_name, wait_for_room=batch_size, take=take
            )
        except StoppedReading:
            self._stopped_reading = True
            raise

    async def _emit_unread(self, emit: Emit) -> None:
        """Pass on, from the stream itself, what was sent to a client that had stopped reading."""
        client = (await self._connected()).client
        try:
            jetstream = client.jetstream(timeout=_ASK_SECONDS)
            consumer = await jetstream.consumer_info(self._stream, self._consumer_name)
        except (APIError, TimeoutError):
            return  # It has expired, or died with its server. The next is sent the same events.
        async for stored in nats_stored.sent_by(client, consumer, after=self._last_sequence):
            await emit(stored.body)
            self._last_sequence = stored.position.sequence
            # Just after it, or the next consumer would start with it and stop the client again.
            self._resume_at = stored.position.time + timedelta(microseconds=1)
