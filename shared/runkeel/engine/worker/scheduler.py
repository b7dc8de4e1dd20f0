"""Filling a worker's free slots with runs.

A run gets a slot in one of four ways:

- It is claimed from the queue, in the order that `fairness` gives.
- It is claimed as intake creates it, if nothing else is waiting (`reserve_slot`, `fill_slot`).
- It is taken over when its lease has lapsed. Such runs come before the queue.
- It is claimed only to be ended, or for a wait to expire. That needs nothing of its agent, so any
  worker does it, and has a few spare slots for it.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel import failpoints
from runkeel.core.times import SECOND
from runkeel.engine.context import WorkerContext
from runkeel.engine.lease import Lease
from runkeel.engine.worker.alarm import Alarm
from runkeel.engine.worker.claimer import QueueClaimer
from runkeel.store import leases, timers
from runkeel.store.rows import ClaimedRun

# For timers, lapsed leases and what other workers queued. A command rings the alarm.
POLL_SECONDS = 0.5
_SHORTEST_SLEEP_SECONDS = 0.001
_SET_CLOCK_SECONDS = 30
_STALLED_SECONDS = 10
_GRACE_AFTER_OUTAGE_SECONDS = 2
_SPARE_SLOTS = 8
_NEVER = float("-inf")

# Claims some runs by their rows, for a worker and for the length of a lease.
_ClaimByRows = Callable[[AsyncConnection, str, int, Collection[int]], Awaitable[list[ClaimedRun]]]


class Scheduler:
    """The task that claims runs while the worker has free slots, and executes each in a task.

    It also acts on the timers of all runs. Every worker does that, so none is a leader.
    """

    def __init__(self, worker: WorkerContext, execute: Callable[[Lease], Awaitable[None]]) -> None:
        self._worker = worker
        self._db = worker.db
        self._execute = execute
        self._lease_length = int(worker.lease_seconds * SECOND)
        self._due_query = timers.DueQuery(worker.agents, self._lease_length)
        self._claimer = QueueClaimer(worker)
        self._alarm = Alarm()
        self.tasks: dict[Lease, asyncio.Task[None]] = {}

        self._reserved_slots = 0  # Kept for claims that are being committed.
        self._lapsed_without_slot = 0  # Runs with a lapsed lease, which get the next free slots.
        self._due_without_slot = False  # Whether more runs are to be ended than there was room for.

        # On the monotonic clock.
        self._polled_at = _NEVER
        self._answered_at = _NEVER
        self._clock_set_at = _NEVER

    @property
    def free_slots(self) -> int:
        """How many more runs the worker may execute."""
        return self._free_among(self._worker.concurrency)

    @property
    def _slots_to_end_runs(self) -> int:
        return self._free_among(self._worker.concurrency + _SPARE_SLOTS)

    def _free_among(self, slots: int) -> int:
        if not self._may_claim:
            return 0
        return max(slots - len(self.tasks) - self._reserved_slots, 0)

    @property
    def _may_claim(self) -> bool:
        """Whether the worker may claim runs now.

        A worker that cannot renew a lease would only lose the run again, in mid-effect.
        """
        return self._worker.heartbeat.renewing and not self._worker.draining

    @property
    def stalled(self) -> bool:
        """Whether the database has gone silent, which gives no error for a long time."""
        return (
            self._answered_at != _NEVER and time.monotonic() - self._answered_at > _STALLED_SECONDS
        )

    def wake(self) -> None:
        """Look at all the queues, because a run of any tenant may have joined one."""
        self._claimer.notice_any()
        self._alarm.ring()

    def wake_for(self, tenant: str, requested_at: int) -> None:
        """Look at one tenant's queues, because a request of that time may have queued a run."""
        self._claimer.notice(tenant, requested_at)
        self._alarm.ring()

    def poll(self) -> None:
        """Look at the timers now, as well as the queue."""
        self._polled_at = _NEVER
        self.wake()

    def reserve_slot(self, tenant: str, agent: str) -> bool:
        """Keep a slot for a run that is claimed as it is created, if that overtakes no other.

        A caller that gets one must call `fill_slot`, whatever becomes of the run.
        """
        others_come_first = self._claimer.may_have_runs or self._lapsed_without_slot
        if others_come_first or not self.free_slots:
            return False
        if agent not in self._worker.agents or self._claimer.limit_of(tenant) is not None:
            return False
        self._reserved_slots += 1
        return True

    def fill_slot(self, lease: Lease | None) -> None:
        """Execute a run in a reserved slot or, given None, free the slot."""
        self._reserved_slots -= 1
        if lease:
            self._start(lease)

    def interrupt(self, row: int) -> None:
        """Tell a cancelled run at once, if it executes here, and not at the next heartbeat."""
        for lease in self.tasks:
            if lease.row == row:
                lease.cancel()

    async def serve(self) -> None:
        """Schedule until cancelled."""
        self._answered_at = time.monotonic()
        while True:
            if self._should_poll():
                self._polled_at = time.monotonic()
                await self._db.retry_while_down(self._act_on_timers)
                self._claimer.notice_any()
            if self._claimer.may_have_runs:
                await self._db.retry_while_down(self._claim_queued)
            self._answered_at = time.monotonic()
            until_next_poll = self._polled_at + POLL_SECONDS - time.monotonic()
            await self._alarm.wait(max(until_next_poll, _SHORTEST_SLEEP_SECONDS))

    def _should_poll(self) -> bool:
        if time.monotonic() - self._polled_at >= POLL_SECONDS:
            return True
        return self._lapsed_without_slot > 0 and self.free_slots > 0

    async def _act_on_timers(self) -> None:
        if time.monotonic() - self._clock_set_at > _SET_CLOCK_SECONDS:
            await self._db.set_clock()
            self._clock_set_at = time.monotonic()
        if self._worker.registry.is_due:
            await self._worker.registry.refresh()
        async with self._db.read() as connection:
            due = await self._due_query.read(connection)
        await self._worker.versions.keep_up()
        if due.to_wake:
            async with self._db.transaction() as connection:
                await timers.wake(connection, due.to_wake)
        if due.expired_cancels:
            async with self._db.transaction() as connection:
                await timers.drop_expired_cancels(connection, due.expired_cancels)
        if len(due.to_wake) == timers.BATCH:  # There may be more.
            self.poll()
        await self._take_over(due.lapsed)
        await self._end_and_expire(due)

    async def _end_and_expire(self, due: timers.Due) -> None:
        # A living owner gets a moment after an outage here too. Its run may be in mid-effect.
        unowned = [] if self._just_after_outage else due.to_close
        to_close = self._not_executing_here(unowned)
        self._due_without_slot = len(to_close) + len(due.to_expire) > self._slots_to_end_runs
        await self._claim_rows(leases.take_to_close, to_close[: self._slots_to_end_runs])
        to_expire = due.to_expire[: self._slots_to_end_runs]
        await self._claim_rows(leases.take_to_expire, to_expire, only_to_expire=True)

    @property
    def _just_after_outage(self) -> bool:
        """Whether it is too soon after an outage to take runs over.

        An outage lapses every lease. Living owners get time to renew theirs.
        """
        grace = min(self._worker.lease_seconds, _GRACE_AFTER_OUTAGE_SECONDS)
        has_just_failed = time.monotonic() - self._db.failed_at < grace
        return has_just_failed or not self._worker.heartbeat.trusts_lapses

    async def _take_over(self, lapsed: list[int]) -> None:
        """Claim runs whose lease has lapsed, as far as there are slots for them."""
        self._lapsed_without_slot = 0
        if not lapsed or self._just_after_outage:
            return
        abandoned = self._not_executing_here(lapsed)
        chosen = abandoned[: self.free_slots]
        self._lapsed_without_slot = len(abandoned) - len(chosen)
        await self._claim_rows(leases.take_over, chosen, taken_over=True)

    def _not_executing_here(self, rows: list[int]) -> list[int]:
        executing_here = {lease.row for lease in self.tasks if not lease.lost}
        return [row for row in rows if row not in executing_here]

    async def _claim_rows(
        self,
        statement: _ClaimByRows,
        rows: list[int],
        *,
        taken_over: bool = False,
        only_to_expire: bool = False,
    ) -> None:
        async def claim() -> list[ClaimedRun]:
            async with self._db.transaction() as connection:
                return await statement(connection, self._worker.name, self._lease_length, rows)

        if rows:
            await self._claim_and_start(
                claim, len(rows), taken_over=taken_over, only_to_expire=only_to_expire
            )

    async def _claim_queued(self) -> None:
        """Claim from the queues once, and have the loop come round at once if there is more."""
        if self.free_slots:
            await self._claimer.sweep_if_due()
        if self._claimer.knows_of_runs and (slots := self.free_slots):
            await self._claim_and_start(partial(self._claimer.claim, slots), slots)
        if self._claimer.may_have_runs and self.free_slots:
            self._alarm.ring()

    async def _claim_and_start(
        self,
        claim: Callable[[], Awaitable[list[ClaimedRun]]],
        slots: int,
        *,
        taken_over: bool = False,
        only_to_expire: bool = False,
    ) -> None:
        """Keep some slots while a claim is committed, then start its runs."""
        # Reckoned from before the claim, so that it is never later than the database's view.
        good_until = time.monotonic() + self._worker.lease_seconds
        self._reserved_slots += slots
        try:
            claimed = await claim()
        finally:
            self._reserved_slots -= slots
        for run in claimed:
            failpoints.reach("claim.after")
            self._db.clock.saw(run.now)
            lease = Lease.for_claim(
                run, good_until, taken_over=taken_over, only_to_expire=only_to_expire
            )
            self._start(lease, run.tenant)

    def _start(self, lease: Lease, tenant: str | None = None) -> None:
        self._worker.heartbeat.leases.add(lease)
        self.tasks[lease] = asyncio.create_task(self._execute_in_slot(lease, tenant))

    async def _execute_in_slot(self, lease: Lease, tenant: str | None) -> None:
        """Execute a run, and then free its slot.

        `tenant` is None for a run that was claimed at intake, whose tenant has no limit.
        """
        try:
            await self._execute(lease)
        finally:
            self._worker.heartbeat.leases.discard(lease)
            del self.tasks[lease]
            if tenant is not None and self._claimer.limit_of(tenant) is not None:
                self._claimer.notice(tenant, requested_at=None)  # There is room under it now.
            if self._due_without_slot:
                self.poll()
            if self._claimer.may_have_runs or self._lapsed_without_slot:
                self._alarm.ring()
