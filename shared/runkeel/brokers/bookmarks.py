"""What the four brokers share in keeping bookmarks: time-outs, and going on after an outage.

A bookmark is a named position in the events, which the broker keeps while nobody listens.
"""

import asyncio
from functools import partial
from typing import Protocol, TypeVar

from runkeel.brokers.adapter import TIMEOUT, Adapter, Connection
from runkeel.brokers.held_events import HeldEvents
from runkeel.brokers.in_flight import Receipt

_Connection = TypeVar("_Connection", contravariant=True)

_SECONDS = 2 * TIMEOUT


class Bookmarks(Protocol[_Connection]):
    """How one kind of broker keeps bookmarks. Its methods may raise anything."""

    async def create(self, connection: _Connection, name: str) -> None:
        """Put a bookmark at the end of the events, unless there is one of this name."""

    async def remove(self, connection: _Connection, name: str) -> None:
        """Remove a bookmark, if it exists."""

    async def read(self, connection: _Connection, name: str, held_events: HeldEvents) -> None:
        """Put the next event into `held_events` whenever that is empty, until something fails."""


class AdapterWithBookmarks(Adapter[Connection, Receipt]):
    """An `Adapter` with the methods of `Broker` that are about bookmarks."""

    _bookmarks: Bookmarks[Connection]

    async def create_bookmark(self, name: str) -> None:
        create = partial(self._bookmarks.create, name=name)
        await self._through_failover("listen to", create, seconds=_SECONDS)

    async def remove_bookmark(self, name: str) -> None:
        remove = partial(self._bookmarks.remove, name=name)
        await self._through_failover("remove the name from", remove, seconds=_SECONDS)

    async def read_from_bookmark(self, name: str, held_events: HeldEvents) -> None:
        async def read() -> None:
            async with self._using(None) as connection:
                async with asyncio.timeout(_SECONDS):
                    # The broker may have come back without it.
                    await self._bookmarks.create(connection, name)
                await self._bookmarks.read(connection, name, held_events)

        await self._retry_until_cancelled(read)
