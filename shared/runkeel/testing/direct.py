"""A broker for tests, in which a caller hands each command straight to the worker's intake."""

import asyncio
from collections.abc import AsyncIterator, Sequence, Set
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from runkeel.brokers.base import (
    Delivery,
    Fault,
    Handler,
    LiveFeed,
    LiveOutgoing,
    Outgoing,
    TakeLive,
)
from runkeel.brokers.held_events import HeldEvent, HeldEvents


class Direct:
    """A `Broker` with no server and no queue, for a caller in the worker's own process.

    Every event that the worker publishes is kept in `published`, and every live message in
    `published_live`.
    """

    max_event_bytes = 1024 * 1024
    problem = None

    def __init__(self) -> None:
        self.published: list[bytes] = []
        self.published_live: list[bytes] = []
        self._bookmarks: dict[str, _Bookmark] = {}
        self._feeds: set[_Feed] = set()
        self._handle: Handler | None = None
        self._changed = asyncio.Condition()

    @property
    def ready(self) -> bool:
        return self._handle is not None

    async def connect(self) -> None:
        """Do nothing: there is no server."""

    async def close(self) -> None:
        """Do nothing: there is no connection."""

    async def prepare(self) -> None:
        """Do nothing: there are no streams or queues."""

    async def diagnose(self) -> list[Fault]:
        return []

    async def consume(self, handle: Handler) -> None:
        async with self._changed:
            self._handle = handle
            self._changed.notify_all()
        try:
            await asyncio.Future()
        finally:
            self._handle = None

    async def send(self, command: str, body: bytes) -> None:
        """Wait for a worker, hand it the command, and return once that is committed."""
        async with self._changed:
            handle = await self._changed.wait_for(lambda: self._handle)
        assert handle is not None
        await handle(Delivery(command, body))

    async def publish(self, event: Outgoing) -> None:
        async with self._changed:
            self.published.append(event.body)
            self._changed.notify_all()

    @asynccontextmanager
    async def events(self) -> AsyncIterator[AsyncIterator[bytes]]:
        async def events_from(position: int) -> AsyncIterator[bytes]:
            while True:
                async with self._changed:
                    while position == len(self.published):
                        await self._changed.wait()
                yield self.published[position]
                position += 1

        yield events_from(len(self.published))

    async def create_bookmark(self, name: str) -> None:
        self._bookmarks.setdefault(name, _Bookmark(position=len(self.published)))

    async def remove_bookmark(self, name: str) -> None:
        self._bookmarks.pop(name, None)

    async def read_from_bookmark(self, name: str, held_events: HeldEvents) -> None:
        await self.create_bookmark(name)
        bookmark = self._bookmarks[name]
        while True:
            async with bookmark.turn:
                async with self._changed:
                    await self._changed.wait_for(lambda: bookmark.position < len(self.published))
                held_events.put(
                    HeldEvent(body=self.published[bookmark.position], acknowledge=bookmark.move)
                )
                await held_events.wait_until_empty()

    async def publish_live(self, messages: Sequence[LiveOutgoing]) -> int:
        for reply_to, body in messages:
            self.published_live.append(body)
            for feed in self._feeds:
                if reply_to in feed.tokens:
                    feed.take(body)
        return 0

    @asynccontextmanager
    async def live(self, take: TakeLive) -> AsyncIterator[LiveFeed]:
        feed = _Feed(take)
        self._feeds.add(feed)
        try:
            yield feed
        finally:
            self._feeds.remove(feed)


@dataclass
class _Bookmark:
    """Where a durable name stands. Its listeners take turns, an event at a time."""

    position: int
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def move(self) -> None:
        self.position += 1


class _Feed:
    """The tokens whose live messages one reader takes."""

    def __init__(self, take: TakeLive) -> None:
        self.take = take
        self.tokens: set[str] = set()

    async def subscribe(self, tokens: Set[str]) -> None:
        self.tokens.update(tokens)

    async def unsubscribe(self, tokens: Set[str]) -> None:
        self.tokens.difference_update(tokens)

    async def check(self) -> None:
        """Do nothing: there is no connection to lose."""
