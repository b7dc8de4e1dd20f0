"""Renews leases from a thread of its own, so that a tool which blocks the loop loses none."""

import asyncio
import threading
import time
from functools import partial

from runkeel.core.times import SECOND
from runkeel.engine.lease import Lease
from runkeel.store import leases
from runkeel.store.database import Database


class Heartbeat:
    def __init__(self, db: Database, worker: str, seconds: float) -> None:
        self._db, self._worker, self._seconds = db, worker, seconds
        self.leases: set[Lease] = set()

    async def serve(self) -> None:
        loop = asyncio.get_running_loop()
        ended: asyncio.Future[None] = loop.create_future()
        beat_loop = asyncio.new_event_loop()
        beating = beat_loop.create_task(self._beat(loop))

        def run() -> None:
            beat_loop.run_until_complete(asyncio.wait([beating]))
            loop.call_soon_threadsafe(ended.set_result, None)

        threading.Thread(target=run, name="runkeel-heartbeat", daemon=True).start()
        try:
            await asyncio.shield(ended)
            beating.result()
        finally:
            beat_loop.call_soon_threadsafe(beating.cancel)
            await ended
            beat_loop.close()

    async def _beat(self, loop: asyncio.AbstractEventLoop) -> None:
        db = self._db.for_another_thread()
        try:
            while True:
                await asyncio.sleep(min(self._seconds / 8, 0.5))
                if self.leases:
                    await db.retry_while_down(partial(self._tick, db, loop))
        finally:
            await db.close()

    async def _tick(self, db: Database, loop: asyncio.AbstractEventLoop) -> None:
        held = [lease for lease in self.leases.copy() if not lease.lost]
        due = time.monotonic() + self._seconds * 0.75
        for lease in await self.renew(db, [lease for lease in held if lease.good_until < due]):
            loop.call_soon_threadsafe(lease.lose)
        async with db.read() as connection:
            cancelled = await leases.cancelled(connection, self._worker)
        for lease in held:
            if lease.row in cancelled:
                loop.call_soon_threadsafe(lease.cancel)

    async def renew(self, db: Database, held: list[Lease]) -> list[Lease]:
        """Returns the leases that turned out to be lost."""
        if not held:
            return []
        good_until, length = time.monotonic() + self._seconds, int(self._seconds * SECOND)
        async with db.write() as connection:
            rows = await leases.renew(connection, self._worker, length, [x.row for x in held])
            epochs = renewed = {row.id: row.epoch for row in rows}
            if skipped := [lease.row for lease in held if lease.row not in renewed]:
                epochs = renewed | await leases.epochs(connection, skipped)
        for lease in held:
            if renewed.get(lease.row) == lease.epoch:
                lease.good_until = good_until
        return [lease for lease in held if epochs.get(lease.row) != lease.epoch]
