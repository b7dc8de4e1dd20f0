"""The stand-in for a broker: commands and events pass through the SQLite file."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import ColumnElement, Executable, delete, func, insert, select

from runkeel import failpoints
from runkeel.backoff import Backoff
from runkeel.brokers.adapter import EVENT_RETENTION_SECONDS, REDELIVER_SECONDS
from runkeel.brokers.base import (
    Delivery,
    Fault,
    Handler,
    LiveFeed,
    LiveOutgoing,
    Outgoing,
    TakeLive,
)
from runkeel.brokers.embedded_live import LiveSockets
from runkeel.brokers.held_events import HeldEvent, HeldEvents
from runkeel.core.times import SECOND
from runkeel.errors import RunkeelError
from runkeel.messages.catalog import COMMAND_NAMES
from runkeel.store import bookmarks, schema
from runkeel.store.batcher import Batcher
from runkeel.store.clock import NOW
from runkeel.store.database import Database
from runkeel.store.tables import messages

EVENT_SECONDS = 600  # How long a listener may lag, unless it has a bookmark.
_HELD_FOR = int(REDELIVER_SECONDS * SECOND)
_BATCH = 128
_SWEEP_SECONDS = 60
# A command's topic is its name. An event has none.
_EVENT_TOPIC = ""
_DELETE_EXPIRED = delete(messages).where(
    messages.c.topic == _EVENT_TOPIC,
    messages.c.due_at < NOW,
    ~bookmarks.is_awaited() | (messages.c.due_at < NOW - EVENT_RETENTION_SECONDS * SECOND),
)


class _Message(NamedTuple):
    """A row of the `messages` table."""

    id: int
    topic: str
    body: bytes
    # When a command was sent, or when an event may be deleted.
    due_at: int


class Embedded:
    """A `Broker` that is a table of the SQLite file, so that one machine needs no server."""

    max_event_bytes = 1024 * 1024
    problem = None  # Only the database can fail.

    def __init__(self, db: Database) -> None:
        if not db.is_local_file:
            raise RunkeelError(
                "PostgreSQL needs a broker: set RUNKEEL_BROKER_URL, or leave out the database URL "
                "to run on a SQLite file"
            )
        self._db = db
        self.ready = False
        self._listeners: set[asyncio.Event] = set()
        self._events = Batcher(self._add_events)
        self._writer: asyncio.Task[None] | None = None
        self._swept_at = 0.0
        self._live = LiveSockets(Path(str(db.url.database)))

    async def connect(self) -> None:
        self._writer = asyncio.create_task(self._events.serve())

    async def close(self) -> None:
        self._live.close()
        if self._writer:
            self._writer.cancel()
            await asyncio.wait([self._writer])

    async def prepare(self) -> None:
        """Do nothing: the table comes with the schema."""

    async def diagnose(self) -> list[Fault]:
        return []

    async def send(self, command: str, body: bytes) -> None:
        with schema.explained(self._db):
            await self._write(insert(messages).values(topic=command, body=body, due_at=NOW))

    async def publish(self, event: Outgoing) -> None:
        await self._events.join(event)

    async def publish_live(self, messages: Sequence[LiveOutgoing]) -> int:
        return await self._live.publish(messages)

    def live(self, take: TakeLive) -> AbstractAsyncContextManager[LiveFeed]:
        return self._live.feed(take)

    async def _add_events(self, events: Sequence[Outgoing]) -> list[None]:
        expires_at = self._db.clock() + EVENT_SECONDS * SECOND
        rows = [
            {"topic": _EVENT_TOPIC, "key": event.key, "body": event.body, "due_at": expires_at}
            for event in events
        ]
        await self._write(insert(messages), rows)
        return [None] * len(rows)

    async def consume(self, handle: Handler) -> None:
        # Two workers may both take one command, which is as harmless as any redelivery.
        is_command = messages.c.topic.in_(COMMAND_NAMES)
        self.ready = True
        try:
            with self._listening() as written:
                while True:
                    commands = await self._wait_for_messages(is_command, written)
                    await asyncio.gather(*(handle(_delivery(command)) for command in commands))
                    await self._acknowledge([command.id for command in commands])
        finally:
            self.ready = False

    async def _acknowledge(self, ids: list[int]) -> None:
        failpoints.reach("ack.before")
        await self._db.retry_while_down(
            lambda: self._write(delete(messages).where(messages.c.id.in_(ids)))
        )
        failpoints.reach("ack.after")

    @asynccontextmanager
    async def events(self) -> AsyncIterator[AsyncIterator[bytes]]:
        async with self._db.read() as connection:
            last_id = await connection.scalar(select(func.max(messages.c.id))) or 0
        with self._listening() as written:
            yield self._events_after(last_id, written)

    async def _events_after(self, last_id: int, written: asyncio.Event) -> AsyncIterator[bytes]:
        while True:
            for message in await self._wait_for_messages(messages.c.id > last_id, written):
                last_id = message.id
                if message.topic == _EVENT_TOPIC:
                    yield message.body

    async def create_bookmark(self, name: str) -> None:
        with schema.explained(self._db):
            await self._add_bookmark(name)

    async def remove_bookmark(self, name: str) -> None:
        with schema.explained(self._db):
            await self._write(bookmarks.removal(name))

    async def read_from_bookmark(self, name: str, held_events: HeldEvents) -> None:
        # Only an event has a key. Going by the topic would make SQLite sort all of them.
        is_next = bookmarks.is_free_to_take(name) & messages.c.key.is_not(None)
        with self._listening() as written:
            while True:
                await held_events.wait_until_empty()
                [event] = await self._wait_for_messages(is_next, written, limit=1)
                take = partial(self._write, bookmarks.taking(name, event.id, _HELD_FOR))
                if await self._db.retry_while_down(take):
                    held_events.put(self._held(name, event))
                else:  # Another listener was first, or the bookmark is gone.
                    await self._db.retry_while_down(partial(self._add_bookmark, name))

    async def _add_bookmark(self, name: str) -> None:
        async with self._db.transaction() as connection:
            await bookmarks.create(connection, name)

    def _held(self, name: str, event: _Message) -> HeldEvent:
        return HeldEvent(
            body=event.body,
            acknowledge=partial(self._write, bookmarks.passing(name, event.id)),
            renew=partial(self._write, bookmarks.holding(name, event.id, _HELD_FOR)),
            give_back=partial(self._write, bookmarks.holding(name, event.id, 0)),
        )

    @contextmanager
    def _listening(self) -> Iterator[asyncio.Event]:
        """Yield an event that is set whenever this process writes to the table."""
        written = asyncio.Event()
        self._listeners.add(written)
        try:
            yield written
        finally:
            self._listeners.discard(written)

    async def _wait_for_messages(
        self, condition: ColumnElement[bool], written: asyncio.Event, limit: int = _BATCH
    ) -> list[_Message]:
        """Return the oldest messages that meet `condition`, once there are any."""
        columns = (messages.c.id, messages.c.topic, messages.c.body, messages.c.due_at)
        query = select(*columns).where(condition).order_by(messages.c.id).limit(limit)

        async def look() -> list[_Message]:
            async with self._db.read() as connection:
                return [_Message._make(row) for row in await connection.execute(query)]

        # Other processes' messages are found by looking: often after activity, less so when idle.
        backoff = Backoff(first=0.005, longest=0.2)
        while True:
            written.clear()
            found = await self._db.retry_while_down(look)
            if found:
                return found
            with suppress(TimeoutError):
                async with asyncio.timeout(backoff.next_pause()):
                    await written.wait()

    async def _write(
        self, statement: Executable, rows: Sequence[Mapping[str, object]] | None = None
    ) -> int:
        """Commit a statement, wake the listeners, and return how many rows it changed.

        Now and then it deletes expired events too.
        """
        async with self._db.transaction() as connection:
            changed = (await connection.execute(statement, rows)).rowcount
            if time.monotonic() - self._swept_at > _SWEEP_SECONDS:
                self._swept_at = time.monotonic()
                await connection.execute(_DELETE_EXPIRED)
        for listener in self._listeners:
            listener.set()
        return changed


def _delivery(command: _Message) -> Delivery:
    return Delivery(command=command.topic, body=command.body, id=f"{command.id}.{command.due_at}")
