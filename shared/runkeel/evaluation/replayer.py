"""Taking a stored journal through today's code, to find the first point where they differ.

`next_action` names each action and the engine's own `perform` starts it, with a recorder that
refuses every commit. The engine neither calls a model nor causes an effect before a commit has
landed, so all that it can do is show the entries that it would write. Whatever came from outside
the agent's code (replies, results, decisions and the passing of time) is taken from the record.
"""

from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.actions import RunReads
from runkeel.core.entries import (
    CallEntry,
    ContentChecked,
    Entry,
    HandedOver,
    ModelCallReserved,
    TimePassed,
    ToolFinished,
    ToolValidated,
    WaitOpened,
    WaitSettled,
)
from runkeel.core.next_action import next_action
from runkeel.core.run import Run
from runkeel.core.terms import Terms
from runkeel.core.transcript import Transcript
from runkeel.definitions.context import ToolError
from runkeel.engine.agents import PreparedAgent, ServedAgents
from runkeel.engine.context import WorkerContext
from runkeel.engine.lease import Lease
from runkeel.engine.run.approvals import rule_of_gated_call, terms_for
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.live import RunReporter
from runkeel.engine.run.perform import perform
from runkeel.engine.run.validation import check_edit
from runkeel.evaluation.replay_steps import (
    ReplayStep,
    asks_to_approve,
    is_bookkeeping,
    is_from_outside,
    postponement_in,
    step_of,
)
from runkeel.store.writes import Changes


@dataclass(frozen=True)
class Difference:
    """A point at which today's code would not do what the record shows."""

    run_id: str
    agent: str
    step: int
    recorded: str
    today: str
    at: int


class _Collector:
    """A `Recording` that only collects entries. It applies none, and refuses every commit."""

    def __init__(self, worker: WorkerContext, run: Run) -> None:
        self.run = run
        self.reporter = RunReporter(worker, run, is_on=False)
        self.lease = Lease(row=0, epoch=0, position=0, good_until=float("inf"))
        self.entries: list[Entry] = []

    def note(self, *entries: Entry) -> None:
        self.entries += entries

    async def commit(self, *entries: Entry, also: Changes | None = None) -> bool:
        self.entries += entries
        return False

    async def transact(
        self, seconds: float, work: Callable[[AsyncConnection], Awaitable[list[Entry]]]
    ) -> None:
        raise AssertionError("a tool cannot run, since the commit before it was refused")

    async def flush(self) -> None:
        """There is nowhere to commit to."""

    def flush_soon(self) -> None:
        """There is nowhere to commit to."""

    async def flush_writes(self) -> None:
        """There is nowhere to commit to."""

    async def confirm_ownership(self) -> None:
        """No other worker can take a replay over."""


class _Differs(Exception):
    """Ends a replay at its first difference."""

    def __init__(self, recorded: ReplayStep, today: ReplayStep) -> None:
        self.recorded = recorded
        self.today = today


def replayed_as(
    agents: ServedAgents, name: str, recorded: str | None, *, wanted: str | None
) -> PreparedAgent | None:
    """Return the version that was asked for, or else the recorded one, or else the default."""
    asked_for = agents.find(name, wanted) if wanted else None
    return asked_for or agents.find(name, recorded) or agents.get(name)


class Replayer:
    """Replays one run's journal. `earlier` is the conversation that its session had before it."""

    def __init__(
        self,
        worker: WorkerContext,
        entries: list[Entry],
        earlier: Transcript,
        version: str | None = None,
    ) -> None:
        self._worker = worker
        self._version = version
        self._record = deque(entries)  # What has not been replayed yet.
        self._run = Run(earlier)
        self._previous: Entry | None = None

    async def first_difference(self) -> Difference | None:
        run = self._run
        try:
            while self._record:
                await self._advance()
        except _Differs as differs:
            return Difference(
                run_id=run.run_id,
                agent=run.agent,
                step=run.usage.steps,
                recorded=str(differs.recorded),
                today=str(differs.today),
                at=self._record[0].at,
            )
        return None

    async def _advance(self) -> None:
        run, recorded = self._run, self._record[0]
        agents = self._worker.agents
        if agent := replayed_as(agents, run.agent, run.current_version, wanted=self._version):
            run.versions[run.agent] = agent.declared.version
        elif run.agent:
            raise _Differs(ReplayStep(f"goes on as {run.agent}"), ReplayStep("has no such agent"))
        if is_from_outside(run, recorded, self._previous):
            await self._check_edit(recorded)
            self._apply(self._record.popleft())
        else:
            await self._compare_one_action()

    async def _compare_one_action(self) -> None:
        collector = _Collector(self._worker, self._run)
        context = RunContext(self._worker, collector)
        action = next_action(self._run, context.rules)
        await perform(context, action)

        todays = collector.entries  # Every action leaves at least one.
        side_by_side = isinstance(action, RunReads)
        entry: Entry | None = self._next_to_compare(todays, side_by_side) or todays[0]
        while entry and self._compare(entry) and self._record:
            todays.remove(entry)
            entry = self._next_to_compare(todays, side_by_side)

    def _next_to_compare(self, todays: list[Entry], side_by_side: bool) -> Entry | None:
        """Reads run side by side, so the record gives their order. A crash may cut it short."""
        if side_by_side:
            todays = [entry for entry in todays if _call_of(entry) == _call_of(self._record[0])]
        return todays[0] if todays else None

    def _compare(self, today: Entry) -> bool:
        """Move on by one of today's entries. Return False if the action has to be named afresh."""
        run, recorded = self._run, self._record[0]
        if isinstance(recorded, ToolFinished) and is_from_outside(run, recorded, self._previous):
            return False  # Its business key had a result, which the replay's empty store lacks.
        then, now = step_of(run, recorded), step_of(run, today)
        if then == now or _stands_in_for(recorded, today):
            self._apply(_merged(self._record.popleft(), today))
        elif _subject_of(recorded) == _subject_of(today):
            raise _Differs(then, now)
        elif is_bookkeeping(today):
            today.at = run.times.now
            self._apply(today)
        elif is_bookkeeping(recorded):
            self._apply(TimePassed(at=self._record.popleft().at))
            return False
        else:
            raise _Differs(then, now)
        return True

    async def _check_edit(self, entry: Entry) -> None:
        """An approver's edit comes from outside, but today's code has to accept it too."""
        if not isinstance(entry, WaitSettled) or entry.arguments is None:
            return
        call = self._run.calls.open[entry.call_id]
        context = RunContext(self._worker, _Collector(self._worker, self._run))
        edit = f"the approver's edit of {call.tool} (call {call.id})"
        try:
            edited = await check_edit(context, call, entry.arguments)
            terms = await terms_for(context, call, rule_of_gated_call(context, call), edited)
        except ToolError as error:
            refusal = ReplayStep(f"refuses {edit}", str(error))
            raise _Differs(ReplayStep(f"takes {edit}"), refusal) from None
        if entry.replaced_by:
            opened = self._record[1]  # It is in the same commit.
            assert isinstance(opened, WaitOpened)
            then, now = asks_to_approve(Terms.in_fields(opened.details)), asks_to_approve(terms)
            if then != now:
                raise _Differs(ReplayStep(f"{then} {edit}"), ReplayStep(f"{now} {edit}"))

    def _apply(self, entry: Entry) -> None:
        self._run.apply(entry)
        self._previous = entry


def _call_of(entry: Entry) -> str | None:
    return entry.call_id if isinstance(entry, CallEntry) else None


def _subject_of(entry: Entry) -> tuple[str, str | None]:
    """Return what an entry is about. Two entries with one subject have to say the same."""
    return entry.kind, entry.stage if isinstance(entry, ContentChecked) else _call_of(entry)


def _stands_in_for(recorded: Entry, today: Entry) -> bool:
    """Return whether today's entry is a stand-in's result, for a read that slept or deferred."""
    if not isinstance(today, ToolFinished) or today.outcome != "done":
        return False
    return _call_of(recorded) == today.call_id and bool(postponement_in(recorded))


def _merged(recorded: Entry, today: Entry) -> Entry:
    """Return the recorded entry, with today's values for what depends on today's definition."""
    if isinstance(recorded, ModelCallReserved) and isinstance(today, ModelCallReserved):
        return replace(recorded, prompt_bytes=today.prompt_bytes, prefix_hash=today.prefix_hash)
    if isinstance(recorded, HandedOver) and isinstance(today, HandedOver):
        return replace(recorded, limits=today.limits)
    if isinstance(recorded, ToolValidated):
        today.at = recorded.at
        return today
    return recorded
