"""Bookmarks on RabbitMQ: each is a quorum queue that gets a copy of every event."""

from collections.abc import Awaitable, Callable

from aio_pika.abc import AbstractIncomingMessage

from runkeel.brokers.adapter import UNPREPARED
from runkeel.brokers.held_events import HeldEvent, HeldEvents
from runkeel.brokers.rabbitmq_connection import QUEUES, RabbitConnection, exists, spare_channel

Take = Callable[[AbstractIncomingMessage], Awaitable[None]]

# As with commands, no number of redeliveries may drop an event.
_ARGUMENTS = QUEUES["commands"] | QUEUES["events"]


class RabbitBookmarks:
    """The `Bookmarks` of one namespace on RabbitMQ.

    `consume_singly` passes on a queue's messages, each once the last is acknowledged.
    """

    def __init__(
        self, namespace: str, consume_singly: Callable[[str, Take], Awaitable[None]]
    ) -> None:
        self._namespace = namespace
        self._consume_singly = consume_singly

    async def create(self, connection: RabbitConnection, name: str) -> None:
        if not await exists(connection, "exchange", self._namespace):
            raise LookupError(UNPREPARED)
        queue = self._queue(name)
        is_missing = not await exists(connection, "queue", queue)
        async with spare_channel(connection) as channel:
            if is_missing:
                await channel.queue_declare(queue, durable=True, arguments=_ARGUMENTS)
            await channel.queue_bind(queue, self._namespace, f"{self._namespace}.events.#")

    async def remove(self, connection: RabbitConnection, name: str) -> None:
        async with spare_channel(connection) as channel:
            await channel.queue_delete(self._queue(name))

    async def read(self, connection: RabbitConnection, name: str, held_events: HeldEvents) -> None:
        async def take(message: AbstractIncomingMessage) -> None:
            # Heartbeats renew it, and the end of the connection gives it back.
            held_events.put(HeldEvent(body=message.body, acknowledge=message.ack))

        await self._consume_singly(self._queue(name), take)

    def _queue(self, name: str) -> str:
        return f"{self._namespace}.durable.{name}"
