"""One connection to RabbitMQ, and the channels that are opened on it beside FastStream's."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Literal

from aio_pika.abc import AbstractConnection
from aiormq.abc import AbstractChannel
from aiormq.exceptions import ChannelNotFoundEntity
from faststream.rabbit import RabbitBroker

from runkeel.brokers.adapter import EVENT_RETENTION_SECONDS, best_effort

QUEUES: dict[str, dict[str, Any]] = {
    # RabbitMQ 4 drops a message after 20 redeliveries, and 3.x does not take -1 for "never".
    "commands": {"x-queue-type": "quorum", "x-delivery-limit": 2**31 - 1},
    # With no queue bound, the exchange would confirm an event and throw it away.
    "events": {
        "x-queue-type": "quorum",
        "x-message-ttl": EVENT_RETENTION_SECONDS * 1000,
        "x-max-length-bytes": 2**30,
    },
}


@dataclass(slots=True)
class RabbitConnection:
    """A connected FastStream broker. Once `lost` is set, it is replaced."""

    broker: RabbitBroker
    client: AbstractConnection
    lost: asyncio.Event
    live_channel: AbstractChannel | None = None

    async def open_channel(self, *, publisher_confirms: bool = True) -> AbstractChannel:
        """Open a channel that a refusal may close. aio-pika's own would reopen and try again."""
        if self.client.transport is None:
            raise ConnectionError("the connection was lost")
        return await self.client.transport.connection.channel(publisher_confirms=publisher_confirms)


@asynccontextmanager
async def spare_channel(connection: RabbitConnection) -> AsyncIterator[AbstractChannel]:
    """Yield a channel of its own, and close it afterwards."""
    channel = await connection.open_channel()
    try:
        yield channel
    finally:
        await best_effort(channel.close())


async def exists(
    connection: RabbitConnection, kind: Literal["exchange", "queue"], name: str
) -> bool:
    async with spare_channel(connection) as channel:
        try:
            if kind == "queue":
                await channel.queue_declare(name, passive=True)
            else:
                await channel.exchange_declare(name, passive=True)
        except ChannelNotFoundEntity:
            return False
    return True
