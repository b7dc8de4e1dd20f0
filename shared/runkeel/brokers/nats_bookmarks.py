"""Bookmarks on NATS: each is a durable consumer of the stream of events."""

from contextlib import suppress
from functools import partial

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError

from runkeel.brokers import nats_stored, nats_streams
from runkeel.brokers.adapter import REDELIVER_SECONDS, TIMEOUT, UNPREPARED
from runkeel.brokers.held_events import HeldEvent, HeldEvents
from runkeel.brokers.nats_connection import NatsConnection, StoppedReading


class NatsBookmarks:
    """The `Bookmarks` of one namespace on NATS."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._stream = str(nats_streams.events(namespace).name)
        # The bookmarks whose last read ended at a message that the client cannot decode.
        self._stopped_reading: set[str] = set()

    async def create(self, connection: NatsConnection, name: str) -> None:
        jetstream = connection.client.jetstream()
        if await self._exists(jetstream, name):
            return
        try:
            stream = await jetstream.stream_info(self._stream)
        except NotFoundError:
            raise LookupError(UNPREPARED) from None
        config = api.ConsumerConfig(
            durable_name=_consumer(name),
            filter_subject=f"{self._namespace}.events.>",
            # A consumer of what is "new" does not say where it began, which `unacknowledged` needs.
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=stream.state.last_seq + 1,
            ack_policy=api.AckPolicy.EXPLICIT,
            ack_wait=REDELIVER_SECONDS,
            max_deliver=-1,
        )
        try:
            await jetstream.add_consumer(self._stream, config)
        except APIError:
            if not await self._exists(jetstream, name):  # Else another listener was first.
                raise

    async def _exists(self, jetstream: JetStreamContext, name: str) -> bool:
        try:
            await jetstream.consumer_info(self._stream, _consumer(name))
        except NotFoundError:
            return False
        return True

    async def remove(self, connection: NatsConnection, name: str) -> None:
        with suppress(NotFoundError):
            await connection.client.jetstream().delete_consumer(self._stream, _consumer(name))

    async def read(self, connection: NatsConnection, name: str, held_events: HeldEvents) -> None:
        async def take(message: Msg) -> None:
            held_events.put(_held(connection.client, message))

        async def room_for_one() -> int:
            await held_events.wait_until_empty()
            return 1

        if name in self._stopped_reading:
            await self._read_unacknowledged(connection.client, name, held_events)
            self._stopped_reading.discard(name)
        try:
            await connection.pull(
                self._stream, _consumer(name), wait_for_room=room_for_one, take=take
            )
        except StoppedReading:
            self._stopped_reading.add(name)
            raise

    async def _read_unacknowledged(
        self, client: Client, name: str, held_events: HeldEvents
    ) -> None:
        """Take what was sent from the stream itself, or it would stop the client at every try."""
        consumer = await client.jetstream().consumer_info(self._stream, _consumer(name))
        async for stored in nats_stored.unacknowledged(client, consumer):
            held_events.put(_held(client, stored.as_delivered(client, consumer)))
            await held_events.wait_until_empty()


def _consumer(name: str) -> str:
    return f"durable-{name}"


def _held(client: Client, message: Msg) -> HeldEvent:
    # As requests, so that the server has them before the connection can close.
    tell_server = partial(client.request, message.reply, timeout=TIMEOUT)
    return HeldEvent(
        body=message.data,
        acknowledge=partial(tell_server, Msg.Ack.Ack),
        renew=partial(tell_server, Msg.Ack.Progress),
        give_back=partial(tell_server, Msg.Ack.Nak),
    )
