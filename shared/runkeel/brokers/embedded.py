"""No broker: commands and events pass through the SQLite file, on one machine."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from sqlalchemy import Executable, Row, delete, func, insert, select

from runkeel import failpoints
from runkeel.brokers.base import Delivery, Handler, Outgoing
from runkeel.core.times import SECOND
from runkeel.errors import RunkeelError
from runkeel.messages.catalog import COMMAND_NAMES
from runkeel.store import schema
from runkeel.store.batcher import Batcher
from runkeel.store.clock import NOW
from runkeel.store.database import Database
from runkeel.store.tables import messages

EVENT_SECONDS = 600  # How long a listener may lag.
_BATCH = 128
# Other processes' messages are found by looking: often after activity, less often when idle.
_QUICKEST, _SLOWEST = 0.005, 0.2

_COMMANDS = select(messages).where(messages.c.topic.in_(COMMAND_NAMES)).order_by(messages.c.id)


class Embedded:
    max_event_bytes = 1024 * 1024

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

    async def connect(self) -> None:
        self._writer = asyncio.create_task(self._events.serve())

    async def close(self) -> None:
        if self._writer:
            self._writer.cancel()
            await asyncio.wait([self._writer])

    async def prepare(self) -> None:
        """The table comes with the schema."""

    async def diagnose(self) -> list[str]:
        return []

    async def send(self, command: str, body: bytes) -> None:
        with schema.explained(self._db):
            await self._write(insert(messages).values(topic=command, body=body, due_at=NOW))

    async def publish(self, event: Outgoing) -> None:
        await self._events.join(event)

    async def _add_events(self, events: Any) -> list[None]:
        end = self._db.clock() + EVENT_SECONDS * SECOND
        rows = [{"topic": "", "key": x.key, "body": x.body, "due_at": end} for x in events]
        await self._write(insert(messages), rows)
        return [None] * len(rows)

    async def consume(self, handle: Handler) -> None:
        # Two workers may both take one command, which is as harmless as any redelivery.
        self.ready = True
        try:
            with self._listening() as arrived:
                while True:
                    rows = await self._wait_for(_COMMANDS, arrived)
                    await asyncio.gather(
                        *(handle(Delivery(r.topic, r.body, f"{r.id}.{r.due_at}")) for r in rows)
                    )
                    await self._acknowledge([row.id for row in rows])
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
            start = await connection.scalar(select(func.max(messages.c.id))) or 0

        async def following(last: int, arrived: asyncio.Event) -> AsyncIterator[bytes]:
            while True:
                later = select(messages).where(messages.c.id > last).order_by(messages.c.id)
                for row in await self._wait_for(later, arrived):
                    last = row.id
                    if not row.topic:
                        yield row.body

        with self._listening() as arrived:
            yield following(start, arrived)

    @contextmanager
    def _listening(self) -> Iterator[asyncio.Event]:
        self._listeners.add(arrived := asyncio.Event())
        try:
            yield arrived
        finally:
            self._listeners.discard(arrived)

    async def _wait_for(self, query: Any, arrived: asyncio.Event) -> list[Row[Any]]:
        async def look() -> list[Row[Any]]:
            async with self._db.read() as connection:
                return list(await connection.execute(query.limit(_BATCH)))

        pause = _QUICKEST
        while True:
            arrived.clear()
            if rows := await self._db.retry_while_down(look):
                return rows
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await arrived.wait()
            pause = min(pause * 1.3, _SLOWEST)

    async def _write(self, statement: Executable, rows: Any = None) -> None:
        async with self._db.transaction() as connection:
            await connection.execute(statement, rows)
            if time.monotonic() - self._swept_at > 60:
                self._swept_at = time.monotonic()
                old = (messages.c.topic == "") & (messages.c.due_at < NOW)
                await connection.execute(delete(messages).where(old))
        for listener in self._listeners:
            listener.set()
