"""Starting a run for each tick of a schedule."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from runkeel import failpoints
from runkeel.core.schedules import (
    ScheduleDefinition,
    ScheduleKey,
    TickOutcome,
    sort_out,
    tick_time,
)
from runkeel.core.times import SECOND
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.commands.schedule import start_run
from runkeel.engine.context import WorkerContext
from runkeel.logs import error_fields, log
from runkeel.messages.envelopes import EventDraft
from runkeel.messages.events import Error, ScheduleSkipped
from runkeel.messages.reading import Rejected
from runkeel.store import schedules
from runkeel.store.clock import read_now
from runkeel.store.schedules import NextTick, Record, ScheduleRow

# How often it asks which ticks are near. It then sleeps until the first of them.
_LOOK_EVERY = SECOND
_SHORTEST_PAUSE = SECOND // 100


class Ticker:
    """The task that takes the ticks which are due. Every worker tries, and a lock picks one.

    A worker takes a schedule's ticks only while its own definition is the one in the database. An
    old worker therefore goes on with the schedules that a deploy left alone, and with no others.
    """

    def __init__(self, worker: WorkerContext, declared: Sequence[ScheduleDefinition]) -> None:
        self._worker = worker
        self._db = worker.db
        self._by_fingerprint = {each.fingerprint(): each for each in declared}
        self._agents = {each.agent for each in declared}
        self._one_look_at_a_time = asyncio.Lock()
        self._next_look = 0  # On the database's clock.

    async def serve(self) -> None:
        """Take ticks until cancelled."""
        while self._agents and not self._worker.draining:
            if not await self.take_due():
                pause = min(self._next_look - self._db.clock(), _LOOK_EVERY)
                await asyncio.sleep(max(pause, _SHORTEST_PAUSE) / SECOND)
        await asyncio.Future()  # A task that ends would end the worker.

    async def take_due(self, until: int | None = None) -> bool:
        """Act once on each schedule that is due, or was by `until`. Return whether any moved."""
        if not self._agents or self._worker.draining:
            return False
        async with self._one_look_at_a_time:
            self._next_look = self._db.clock() + _LOOK_EVERY
            any_moved = False
            for tick in await self._upcoming():
                if self._worker.draining:
                    break
                if tick.next_at > (until or self._db.clock()):
                    self._next_look = min(self._next_look, tick.next_at)
                    break
                any_moved |= await self._take(self._by_fingerprint[tick.fingerprint])
            return any_moved

    async def _upcoming(self) -> list[NextTick]:
        near = await self._db.read_when_up(schedules.upcoming, self._agents, _LOOK_EVERY)
        return [tick for tick in near if tick.fingerprint in self._by_fingerprint]

    async def _take(self, definition: ScheduleDefinition) -> bool:
        """Act on a schedule. If its run is refused, that is recorded in a second transaction."""
        await self._worker.tenants.refresh([definition.tenant])
        try:
            return await self._db.retry_while_down(partial(self._commit, definition, None))
        except Rejected as error:
            refusal = error
        except Exception as error:  # One schedule must stop neither the worker nor the others.
            log.error("a tick failed", schedule=definition.name, **error_fields(error))
            refusal = Rejected("internal_error", f"it failed with {type(error).__name__}")
        return await self._db.retry_while_down(partial(self._commit, definition, refusal))

    async def _commit(self, definition: ScheduleDefinition, refusal: Rejected | None) -> bool:
        async with self._db.transaction() as connection:
            row = await schedules.lock(connection, definition.key, skip_locked=True)
            if row is None or self._by_fingerprint.get(row.fingerprint or "") is not definition:
                return False
            now = await read_now(connection)
            self._db.clock.saw(now)
            if row.next_at is None or row.next_at > now:
                return False
            context = CommandContext(self._worker, connection)
            due = _DueSchedule(context, definition, row, now)
            await due.move_on(refusal)
            if not due.outcomes:
                return False
            await schedules.save(connection, due.row)
            failpoints.reach("tick.before")
        failpoints.reach("tick.after")
        for action in context.after_commit:
            action()
        self._worker.wake_scheduler()
        self._worker.wake_relay()
        self._report(definition.key, definition.agent, due.outcomes, refusal)
        return True

    def _report(
        self, key: ScheduleKey, agent: str, outcomes: list[TickOutcome], refusal: Rejected | None
    ) -> None:
        names = {"schedule": key.name, "tenant": key.tenant}
        for outcome in outcomes:
            if outcome == "refused" and refusal:
                log.warning("a tick's run was refused", code=refusal.code, **names)
            elif outcome != "started":
                log.info("a tick started no run", reason=outcome, **names)
            for observer in self._worker.observers:
                observer.ticked(agent, outcome)


@dataclass
class _DueSchedule:
    """A locked schedule whose next tick has come, and what one transaction does about that."""

    context: CommandContext
    definition: ScheduleDefinition
    row: ScheduleRow  # As it is to be saved.
    now: int
    outcomes: list[TickOutcome] = field(default_factory=list)

    async def move_on(self, refusal: Rejected | None) -> None:
        """Drop the ticks that are not to be made up for, and deal with the first of the rest."""
        definition, first = self.definition, self.row.next_at
        assert first is not None
        due = sort_out(definition.timing, definition.missed, first, self.now)
        if due.last_missed is not None:
            await self._pass_over("missed", first, due.last_missed)
        tick = due.to_run
        if tick is None:
            return
        if refusal:
            await self._pass_over("refused", tick, tick, refusal=refusal)
            return

        last = None
        if definition.overlap == "skip":
            last = await schedules.open_run(self.context.connection, self.row)
        if last is None:
            run_id = definition.run_id_at(tick)
            await start_run(self.context, definition, run_id, self.now)
            self._done_with(tick, "started")
            self.row = replace(self.row, last_run_id=run_id)
        elif definition.missed == "all" and last.created_at > tick:
            # It did not come while that run was open. Missed ticks wait, and run one by one.
            return
        else:
            await self._pass_over("overlap", tick, tick, open_run_id=last.run_id)

    def _done_with(self, tick: int, outcome: TickOutcome) -> None:
        next_at = self.definition.timing.first_after(tick)
        self.row = replace(self.row, next_at=next_at, last_tick=tick, last_outcome=outcome)
        self.outcomes.append(outcome)

    async def _pass_over(
        self,
        outcome: TickOutcome,
        first: int,
        last: int,
        *,
        open_run_id: str | None = None,
        refusal: Rejected | None = None,
    ) -> None:
        """Record and announce that the ticks from `first` to `last` start no run."""
        row, connection = self.row, self.context.connection
        entry = Record(
            tenant=row.tenant,
            name=row.name,
            kind=outcome,
            at=first,
            until=last,
            reason=f"{refusal.code}: {refusal.message}" if refusal else None,
            run_id=open_run_id,
        )
        if row.last_outcome == outcome:
            await schedules.extend_or_record(connection, entry)
        else:
            await schedules.record(connection, entry)
        skipped = ScheduleSkipped(
            tenant=row.tenant,
            agent=row.agent,
            schedule=row.name,
            reason=outcome,
            first_tick=tick_time(first),
            last_tick=tick_time(last),
            open_run_id=open_run_id,
            error=Error(code=refusal.code, message=refusal.message) if refusal else None,
        )
        await self.context.publish(EventDraft(skipped, self.now, about=f"{row.name}/{first}"))
        self._done_with(last, outcome)
