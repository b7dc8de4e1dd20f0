"""One connection to RabbitMQ, and the channels that are opened on it beside FastStream's."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aio_pika.abc import AbstractConnection
from aiormq.abc import AbstractChannel
from faststream.rabbit import RabbitBroker

from runkeel.brokers.adapter import best_effort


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
