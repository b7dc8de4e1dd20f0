"""Fills the worker's free slots with runs, taking tenants in turn."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import Any

from sqlalchemy import Row

from runkeel import failpoints
from runkeel.core.times import SECOND
from runkeel.engine.context import WorkerContext
from runkeel.engine.lease import Lease
from runkeel.engine.worker.alarm import Alarm
from runkeel.store import leases, runs, tables
from runkeel.store.clock import NOW
from runkeel.store.database import among

# For timers, lapsed leases and what other workers queued. A command rings the alarm.
POLL_SECONDS = 0.5
_SET_CLOCK_SECONDS = 30
_STALLED_SECONDS = 10


class Scheduler:
    def __init__(self, worker: WorkerContext, execute: Callable[[Lease], Awaitable[None]]) -> None:
        self._worker, self._db, self._execute = worker, worker.db, execute
        self._lease = int(worker.lease_seconds * SECOND)
        self._due = leases.due_query(worker.agents)
        self._alarm = Alarm()
        self.tasks: dict[Lease, asyncio.Task[None]] = {}
        self._promised = 0  # Slots kept for claims that are being committed.
        self._backlog = True  # Whether queued runs may be waiting for this worker.
        self._served: dict[str, int] = {}  # When each tenant with a queue last got a slot.
        self._turn = 0
        self._claiming = False
        self._lapsed = 0  # Runs with a lapsed lease, which get the next free slots.
        self._limited = False  # Whether a tenant's own limit keeps some of its runs queued.
        self._polled_at = self._answered_at = self._clock_set_at = float("-inf")

    @property
    def free(self) -> int:
        worker = self._worker
        if worker.draining or worker.quarantine.wanted:
            return 0
        return max(worker.concurrency - len(self.tasks) - self._promised - worker.threads.stray, 0)

    @property
    def stalled(self) -> bool:
        """A database that has gone silent gives no error for a long time."""
        return time.monotonic() - self._answered_at > _STALLED_SECONDS

    def wake(self) -> None:
        self._backlog = True
        self._alarm.ring()

    def poll(self) -> None:
        self._polled_at = float("-inf")
        self.wake()

    def reserve_slot(self, tenant: str, agent: str) -> bool:
        """Keep a slot for a run that is claimed as it is created, if that overtakes no other."""
        if self._backlog or self._claiming or self._lapsed or not self.free:
            return False
        if agent not in self._worker.agents or self._limit(tenant) is not None:
            return False
        self._promised += 1
        return True

    def fill_slot(self, lease: Lease | None) -> None:
        self._promised -= 1
        if lease:
            self._start(lease)

    def interrupt(self, row: int) -> None:
        """A run was cancelled. If it executes here it need not wait for the heartbeat."""
        for lease in self.tasks:
            if lease.row == row:
                lease.cancel()

    async def serve(self) -> None:
        while True:
            if time.monotonic() - self._polled_at >= POLL_SECONDS or (self._lapsed and self.free):
                self._polled_at = time.monotonic()
                await self._db.retry_while_down(self._timers)
                await self._db.retry_while_down(self._claim)
            elif self._backlog:
                await self._db.retry_while_down(self._claim)
            self._answered_at = time.monotonic()
            await self._alarm.wait(max(self._polled_at + POLL_SECONDS - time.monotonic(), 0.001))

    async def _timers(self) -> None:
        if time.monotonic() - self._clock_set_at > _SET_CLOCK_SECONDS:
            await self._db.set_clock()
            self._clock_set_at = time.monotonic()
        due = defaultdict(list)
        async with self._db.read() as connection:
            for row in await connection.execute(self._due):
                due[row.status].append(row.id)
        wake = partial(leases.wake, skip_locked=True)
        for status, act in (("waiting", wake), ("expected", runs.take_expected)):
            if due[status]:
                async with self._db.transaction() as connection:
                    chosen = among(connection, tables.runs.c.id, due[status])
                    await act(connection, chosen & (tables.runs.c.wake_at <= NOW))
                self._backlog = True
        if len(due["waiting"]) == leases.TIMER_BATCH:
            self.poll()
        await self._take_over(due["running"])
        if ids := due["cancelled"][: self.free]:
            await self._own(partial(self._take, leases.take_to_close, ids), len(ids))

    async def _take_over(self, lapsed: list[int]) -> None:
        self._lapsed = 0
        # An outage lapses every lease. Living owners get a moment to renew theirs.
        if not lapsed or time.monotonic() - self._db.failed_at < min(self._worker.lease_seconds, 2):
            return
        ours = {lease.row for lease in self.tasks if not lease.lost}
        lapsed = [row for row in lapsed if row not in ours]
        count = min(len(lapsed), self.free)
        self._lapsed = len(lapsed) - count
        if count:
            take = partial(self._take, leases.take_over, lapsed[:count])
            await self._own(take, count, taken_over=True)

    async def _take(
        self, how: Callable[..., Awaitable[leases.Rows]], ids: list[int]
    ) -> leases.Rows:
        async with self._db.write() as connection:
            return await how(connection, self._worker.name, self._lease, ids)

    async def _claim(self) -> None:
        if not self.free:
            self._backlog = True
            return
        self._backlog = False
        async with self._db.read() as connection:
            found = [x for x in await leases.lanes(connection) if x.agent in self._worker.agents]
        self._limited = any(self._limit(lane.tenant) for lane in found)
        self._served = {lane.tenant: self._served.get(lane.tenant, 0) for lane in found}
        self._claiming = True
        while found and self.free:
            # The tenant that was served longest ago goes first, with an even share of the slots.
            lane = min(found, key=lambda lane: (self._served[lane.tenant], lane.id))
            share = max(self.free // len(found), 1)
            self._turn += 1
            self._served[lane.tenant] = self._turn
            if await self._own(partial(self._claim_lane, lane, share), share) < share:
                found.remove(lane)
        self._claiming = False
        self._backlog |= bool(found)

    async def _claim_lane(self, lane: Row[Any], count: int) -> Collection[Row[Any]]:
        limit = self._limit(lane.tenant)
        async with self._db.write() if limit is None else self._db.transaction() as connection:
            if limit is not None:
                count = min(count, await leases.room_for(connection, lane.tenant, limit))
            who = (self._worker.name, self._lease, lane.tenant, lane.agent)
            return await leases.claim(connection, *who, count) if count else ()

    async def _own(
        self,
        claim: Callable[[], Awaitable[Collection[Row[Any]]]],
        count: int,
        taken_over: bool = False,
    ) -> int:
        good_until = time.monotonic() + self._worker.lease_seconds
        self._promised += count
        try:
            rows = await claim()
        finally:
            self._promised -= count
        for row in rows:
            failpoints.reach("claim.after")
            self._db.clock.saw(row.now)
            held = (row.id, row.epoch, row.position, good_until)
            self._start(Lease(*held, row.signals, row.crashes, taken_over))
        return len(rows)

    def _limit(self, tenant: str) -> int | None:
        found = self._worker.tenants.find(tenant)
        return found.max_concurrency if found else None

    def _start(self, lease: Lease) -> None:
        self._worker.heartbeat.leases.add(lease)
        self.tasks[lease] = asyncio.create_task(self._hold(lease))

    async def _hold(self, lease: Lease) -> None:
        try:
            await self._execute(lease)
        finally:
            self._worker.heartbeat.leases.discard(lease)
            del self.tasks[lease]
            self._backlog |= self._limited
            if self._backlog or self._lapsed:
                self._alarm.ring()
