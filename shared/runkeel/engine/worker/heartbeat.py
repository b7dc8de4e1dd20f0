"""Renewing a worker's leases."""

import asyncio
import threading
import time
from collections.abc import Sequence
from functools import partial

from runkeel.core.times import SECOND
from runkeel.engine.lease import Lease
from runkeel.store import leases
from runkeel.store.database import Database

_BEATS_PER_LEASE = 8
_LONGEST_BEAT_SECONDS = 0.5  # A beat is also how a cancel that another worker took is noticed.
_RENEW_AT_SHARE_LEFT = 0.75


class Heartbeat:
    """The task that renews a worker's leases, and tells their owners of cancels and takeovers.

    It has a thread, an event loop and a connection of its own, so that a tool which blocks the
    worker's loop, or uses up its connections, costs no lease.
    """

    def __init__(self, db: Database, worker: str, seconds: float) -> None:
        self._db = db
        self._worker = worker
        self._lease_seconds = seconds
        self.leases: set[Lease] = set()  # The scheduler adds and removes them.

    async def serve(self) -> None:
        """Beat until cancelled. An error in the thread is raised here."""
        worker_loop = asyncio.get_running_loop()
        thread_ended: asyncio.Future[None] = worker_loop.create_future()
        own_loop = asyncio.new_event_loop()
        beating = own_loop.create_task(self._keep_beating(worker_loop))

        def run_own_loop() -> None:
            own_loop.run_until_complete(asyncio.wait([beating]))
            worker_loop.call_soon_threadsafe(thread_ended.set_result, None)

        threading.Thread(target=run_own_loop, name="runkeel-heartbeat", daemon=True).start()
        try:
            await asyncio.shield(thread_ended)
            beating.result()
        finally:
            own_loop.call_soon_threadsafe(beating.cancel)
            await thread_ended
            own_loop.close()

    async def renew(self, db: Database, held: Sequence[Lease]) -> list[Lease]:
        """Extend these leases, and return those that turn out to be lost.

        A lease whose row is locked is neither extended nor lost. `db` has to belong to the loop
        that the caller is on.
        """
        if not held:
            return []
        # Reckoned from before the statement, so that it is never later than the database's view.
        good_until = time.monotonic() + self._lease_seconds
        length = int(self._lease_seconds * SECOND)
        rows = [lease.row for lease in held]
        async with db.write() as connection:
            renewed = await leases.renew(connection, self._worker, length, rows)
            skipped = [row for row in rows if row not in renewed]
            epochs = renewed | (await leases.epochs(connection, skipped) if skipped else {})
        for lease in held:
            if renewed.get(lease.row) == lease.epoch:
                lease.good_until = good_until
        return [lease for lease in held if epochs.get(lease.row) != lease.epoch]

    async def _keep_beating(self, worker_loop: asyncio.AbstractEventLoop) -> None:
        db = self._db.for_another_thread()
        interval = min(self._lease_seconds / _BEATS_PER_LEASE, _LONGEST_BEAT_SECONDS)
        try:
            while True:
                await asyncio.sleep(interval)
                if self.leases:
                    await db.retry_while_down(partial(self._beat, db, worker_loop))
        finally:
            await db.close()

    async def _beat(self, db: Database, worker_loop: asyncio.AbstractEventLoop) -> None:
        """Renew the leases that are due, and look for cancelled runs."""
        # The worker's thread may change the set meanwhile.
        held = [lease for lease in self.leases.copy() if not lease.lost]
        renew_before = time.monotonic() + self._lease_seconds * _RENEW_AT_SHARE_LEFT
        due = [lease for lease in held if lease.good_until < renew_before]
        for lease in await self.renew(db, due):
            worker_loop.call_soon_threadsafe(lease.lose)
        async with db.read() as connection:
            cancelled = await leases.cancelled(connection, self._worker)
        for lease in held:
            if lease.row in cancelled:
                worker_loop.call_soon_threadsafe(lease.cancel)
