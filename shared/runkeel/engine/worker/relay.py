"""Carries events from the outbox to the broker, at least once."""

import asyncio
from collections.abc import Sequence
from typing import Any

import structlog
from sqlalchemy import Row

from runkeel import failpoints
from runkeel.brokers.base import Broker, Outgoing
from runkeel.core.times import SECOND
from runkeel.engine.worker.alarm import Alarm
from runkeel.messages.writing import fit
from runkeel.store import outbox
from runkeel.store.database import Database

log = structlog.get_logger()

_POLL_SECONDS = 1  # For events that a dead worker left. Our own ring the alarm.
_REFUSED_SECONDS = 5


class Relay:
    def __init__(self, db: Database, broker: Broker, lease_seconds: float) -> None:
        self._db, self._broker, self._lease = db, broker, int(lease_seconds * SECOND)
        self.alarm = Alarm()
        self._pause = 0.0
        self._last_round = False

    async def serve(self) -> None:
        while True:
            last_round = self._last_round
            rows = await self._db.retry_while_down(self._take)
            if rows:
                await self._deliver(rows)
            if self._pause:
                if last_round:
                    return
                await asyncio.sleep(self._pause)
                self._pause *= bool(rows)
            elif len(rows) < outbox.BATCH:
                if last_round:
                    return
                await self.alarm.wait(_POLL_SECONDS)

    def finish(self) -> None:
        """Makes `serve` return once it has delivered what is committed."""
        self._last_round = True
        self.alarm.ring()

    async def _take(self) -> Sequence[Row[Any]]:
        async with self._db.write() as connection:
            return await outbox.take(connection, self._lease)

    async def _deliver(self, rows: Sequence[Row[Any]]) -> None:
        failpoints.reach("publish.before")
        errors = await asyncio.gather(*map(self._publish, rows), return_exceptions=True)
        failpoints.reach("publish.after")
        sent = [row.id for row, error in zip(rows, errors, strict=True) if error is None]
        failed = [row.id for row, error in zip(rows, errors, strict=True) if error is not None]
        if failed and not self._pause:
            kind = next(type(error).__name__ for error in errors if error)
            log.warning(
                "events could not be published, and are kept", count=len(failed), error=kind
            )
        # If some went through the broker is up, and the others must not stand in the way.
        self._pause = 0 if sent else min(max(self._pause * 2, 0.1), 2)
        delay = _REFUSED_SECONDS * SECOND if sent or len(rows) == outbox.BATCH else 0

        async def record() -> None:
            async with self._db.write() as connection:
                if sent:
                    await outbox.remove(connection, sent)
                if failed:
                    await outbox.put_back(connection, failed, delay)

        await self._db.retry_while_down(record)

    async def _publish(self, row: Row[Any]) -> None:
        body = fit(row.body, self._broker.max_event_bytes).encode()
        # The time keeps the id new after a restore has set the row numbers back.
        identity = f"{row.id}.{row.created_at}"
        await self._broker.publish(Outgoing(row.name, body, identity, row.key, row.reply_to))
