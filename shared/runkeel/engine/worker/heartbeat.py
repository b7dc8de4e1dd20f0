"""Renewing a worker's leases."""

import asyncio
import threading
import time
from collections.abc import Sequence
from functools import partial

from runkeel.core.times import SECOND
from runkeel.engine.lease import Lease
from runkeel.engine.place import Place
from runkeel.engine.worker.absence import Absence
from runkeel.logs import log
from runkeel.store import leases, tool_places
from runkeel.store.database import Database
from runkeel.store.dialects.errors import cause_of, is_passing
from runkeel.store.dialects.troubles import Trouble, trouble_of

_BEATS_PER_LEASE = 8
_LONGEST_BEAT_SECONDS = 0.5  # A beat is also how a cancel that another worker took is noticed.
_RENEW_AT_SHARE_LEFT = 0.75
# Half a lease with no beat is a gap, within these bounds.
_SHORTEST_GAP_SECONDS = 1
_LONGEST_GAP_SECONDS = 10

# The server lets no new connection in, and those that are open go on working.
_REFUSALS = (Trouble.NO_CONNECTIONS, Trouble.LOGIN_REFUSED, Trouble.TLS)


class Heartbeat:
    """The task that renews a worker's leases, and tells their owners of cancels and takeovers.

    It has a thread, an event loop and a connection of its own, so that a tool which blocks the
    worker's loop, or uses up its connections, costs no lease. It opens the connection before the
    worker claims anything and beats even with no lease, so that it is known whether it can renew.
    """

    def __init__(self, db: Database, worker: str, seconds: float) -> None:
        self._db = db
        self._worker = worker
        self._lease_seconds = seconds
        self._gap_seconds = min(max(seconds / 2, _SHORTEST_GAP_SECONDS), _LONGEST_GAP_SECONDS)
        self._absence = Absence(worker)
        self.leases: set[Lease] = set()  # The scheduler adds and removes them.
        self.places: set[Place] = set()  # Under tools' limits. They are renewed like leases.
        self.started = asyncio.Event()  # Set by the first beat, or by the end of the task.

        self._failure: Trouble | None = None  # Of the last beat.
        self._borrowing = False  # Whether it last had to use a connection of the worker's pool.

        # On the monotonic clock.
        self._beat_at = time.monotonic()
        self._stalls_sought_at = self._beat_at
        self._gap_ended_at = float("-inf")
        self._outage_seen = db.failed_at
        self._seek_lost_claims_until = float("-inf")

    @property
    def trouble(self) -> Trouble | None:
        """Why leases cannot be renewed at this moment, if they cannot."""
        is_overdue = time.monotonic() - self._beat_at > self._gap_seconds
        return self._failure or (Trouble.SILENT if is_overdue else None)

    @property
    def renewing(self) -> bool:
        """Whether the worker could keep a run that it claimed now."""
        return self.trouble is None

    @property
    def trusts_lapses(self) -> bool:
        """Whether a lapsed lease says anything about its owner.

        What kept this worker from the database may have kept every worker from it. So after a gap
        in its own beats it gives the others a whole lease in which to come back.
        """
        return self.renewing and time.monotonic() - self._gap_ended_at > self._lease_seconds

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
            self.started.set()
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
            await db.retry_while_down(partial(self._try_to_beat, db, worker_loop))
            worker_loop.call_soon_threadsafe(self.started.set)
            while True:
                await asyncio.sleep(interval)
                await db.retry_while_down(partial(self._try_to_beat, db, worker_loop))
        finally:
            await db.close()

    async def _try_to_beat(self, db: Database, worker_loop: asyncio.AbstractEventLoop) -> None:
        """Beat once, and keep what that shows of the database."""
        held = self.leases.copy()  # The worker's thread may change the set meanwhile.
        try:
            await self._beat_on_any_connection(db, worker_loop)
        except Exception as error:
            self._failure = trouble_of(error)
            self._absence.note_failed_beat(held)
            raise
        now = time.monotonic()
        if now - self._beat_at > self._gap_seconds:
            self._gap_ended_at = now
        self._beat_at = now
        self._failure = None

    async def _beat_on_any_connection(
        self, db: Database, worker_loop: asyncio.AbstractEventLoop
    ) -> None:
        """Beat on the heartbeat's own connection or, while it is refused one, on the pool's.

        After a restart of the server, the pools may have taken every connection that it allows.
        """
        try:
            await self._beat(db, worker_loop)
        except Exception as error:
            if not is_passing(error) or trouble_of(error) not in _REFUSALS:
                raise
            if not self._borrowing:
                log.warning("the heartbeat has no connection of its own", error=cause_of(error))
            self._borrowing = True
            on_pool = self._beat(self._db, worker_loop)
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(on_pool, worker_loop))
        else:
            self._borrowing = False

    async def _beat(self, db: Database, worker_loop: asyncio.AbstractEventLoop) -> None:
        """Renew the leases that are due, look for cancelled runs, and make up for any outage."""
        held = [lease for lease in self.leases.copy() if not lease.lost]
        renew_before = time.monotonic() + self._lease_seconds * _RENEW_AT_SHARE_LEFT
        due = [lease for lease in held if lease.good_until < renew_before]
        for lease in await self.renew(db, due):
            worker_loop.call_soon_threadsafe(lease.lose)
        await self._renew_places(db, renew_before)
        async with db.read() as connection:
            cancelled = await leases.cancelled(connection, self._worker)
        for lease in held:
            if lease.row in cancelled:
                worker_loop.call_soon_threadsafe(lease.cancel)
        await self._absence.acquit_runs_taken_over(db, self.leases.copy())
        if self._may_have_lost_a_claim():
            await self._absence.give_back_lost_claims(db, self.leases.copy())
        # This is the one connection that cannot be waiting for such a transaction's locks.
        if time.monotonic() - self._stalls_sought_at > self._gap_seconds:
            self._stalls_sought_at = time.monotonic()
            await db.end_stalled_transactions()

    async def _renew_places(self, db: Database, renew_before: float) -> None:
        due = {place.id: place for place in self.places.copy() if place.good_until < renew_before}
        if not due:
            return
        good_until = time.monotonic() + self._lease_seconds
        async with db.write() as connection:
            renewed = await tool_places.renew(connection, due, int(self._lease_seconds * SECOND))
        for place in due.values():
            # One that has lapsed may have been given to another call, and must not look fresh.
            if place.id in renewed and place.fresh:
                place.good_until = good_until

    def _may_have_lost_a_claim(self) -> bool:
        """Return whether the worker's pool has failed within a lease, as far as beats have seen."""
        if self._outage_seen != self._db.failed_at:
            self._outage_seen = self._db.failed_at
            self._seek_lost_claims_until = time.monotonic() + self._lease_seconds
        return time.monotonic() < self._seek_lost_claims_until
