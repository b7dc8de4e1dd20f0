"""Takes a stored journal through today's code, and finds the first point where they differ.

`next_action` names each action and the engine's own code starts it, with a recorder that refuses
every commit. The engine neither calls a model nor causes an effect before a commit has landed, so
all that it can do is show the entries that it would write. Whatever came from outside the agent's
code (replies, results, decisions and the passing of time) is taken from the record.
"""

from collections import deque
from dataclasses import dataclass, replace
from typing import Any, cast

from runkeel.core.actions import (
    Action,
    CallModel,
    CheckContent,
    Commit,
    Note,
    OpenState,
    Reconcile,
    RunReads,
    RunTool,
    Sleep,
    StartRun,
    ValidateCall,
)
from runkeel.core.entries import (
    Entry,
    HandedOver,
    ModelCallReserved,
    RunStarted,
    RunWaiting,
    TimePassed,
    ToolFinished,
    ToolReconciled,
    ToolValidated,
    WaitSettled,
)
from runkeel.core.next_action import next_action
from runkeel.core.run import Run
from runkeel.core.transcript import Transcript
from runkeel.definitions.context import ToolError
from runkeel.engine.context import WorkerContext
from runkeel.engine.lease import Lease
from runkeel.engine.run import checks, model_calls, tool_calls, validation
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.recorder import Recorder
from runkeel.evaluation.replay_steps import ReplayStep, deed, is_bookkeeping, is_from_outside
from runkeel.store.writes import Changes


@dataclass(frozen=True)
class Difference:
    run_id: str
    agent: str
    step: int
    recorded: str
    today: str
    at: int


class _Listener:
    """Stands in for the `Recorder`."""

    def __init__(self, run: Run) -> None:
        self.run, self.lease = run, Lease(0, 0, 0, good_until=float("inf"))
        self.entries: list[Entry] = []
        self.changes = Changes()

    def note(self, *entries: Entry) -> None:
        self.entries += entries

    async def commit(self, *entries: Entry, also: Any = None) -> bool:
        self.entries += entries
        return False

    async def flush(self) -> None:
        pass

    confirm_ownership = flush


class _Differs(Exception):
    def __init__(self, recorded: ReplayStep, today: ReplayStep) -> None:
        self.recorded, self.today = recorded, today


class Replayer:
    def __init__(self, worker: WorkerContext, entries: list[Entry], earlier: Transcript) -> None:
        self._worker, self._record, self._run = worker, deque(entries), Run(earlier)
        self._previous: Entry | None = None

    async def first_difference(self) -> Difference | None:
        run, record = self._run, self._record
        try:
            while record:
                if run.agent and run.agent not in self._worker.agents:
                    raise _Differs(
                        ReplayStep(f"goes on as {run.agent}"), ReplayStep("has no such agent")
                    )
                if is_from_outside(run, record[0], self._previous):
                    await self._vet_edit(record[0])
                    self._apply(record.popleft())
                else:
                    await self._take_one_action()
        except _Differs as differs:
            texts = str(differs.recorded), str(differs.today)
            return Difference(run.run_id, run.agent, run.usage.steps, *texts, record[0].at)
        return None

    async def _take_one_action(self) -> None:
        listener = _Listener(self._run)
        context = self._claim(listener)
        action = next_action(self._run, context.rules)
        await _begin(context, action)
        today, reads = listener.entries, isinstance(action, RunReads)
        entry = (reads and self._next_read(today)) or today[0]
        while self._match(entry) and self._record:
            today.remove(entry)
            following = self._next_read(today) if reads else next(iter(today), None)
            if following is None:
                return
            entry = following

    def _next_read(self, today: list[Entry]) -> Entry | None:
        """Reads run side by side, so the record gives their order. A crash may cut it short."""
        return next((entry for entry in today if _call(entry) == _call(self._record[0])), None)

    def _match(self, today: Entry) -> bool:
        """Move on by one of today's entries. False if the action has to be named afresh."""
        run, recorded = self._run, self._record[0]
        if isinstance(recorded, ToolFinished) and is_from_outside(run, recorded, self._previous):
            return False  # Its business key had a result, which the replay's empty store lacks.
        then, now = deed(run, recorded), deed(run, today)
        if then == now:
            self._apply(_merged(self._record.popleft(), today))
        elif _subject(recorded) == _subject(today):
            raise _Differs(then, now)
        elif is_bookkeeping(today):
            today.at = run.at
            self._apply(today)
        elif is_bookkeeping(recorded):
            self._apply(TimePassed(at=self._record.popleft().at))
            return False
        else:
            raise _Differs(then, now)
        return True

    async def _vet_edit(self, entry: Entry) -> None:
        if isinstance(entry, WaitSettled) and entry.arguments is not None:
            context, call = self._claim(_Listener(self._run)), self._run.open_calls[entry.call]
            tool = context.agent.served.tools[call.tool]
            try:
                await validation.examine(context, tool, call, entry.arguments)
            except ToolError as error:
                edit = f"the approver's edit of {call.tool} (call {call.id})"
                raise _Differs(
                    ReplayStep(f"takes {edit}"), ReplayStep(f"refuses {edit}", str(error))
                ) from None

    def _claim(self, listener: _Listener) -> RunContext:
        return RunContext(self._worker, cast(Recorder, listener))

    def _apply(self, entry: Entry) -> None:
        self._run.apply(entry)
        self._previous = entry


async def _begin(context: RunContext, action: Action) -> None:
    """Leaves at least one entry with the claim's recorder."""
    match action:
        case Note() | Commit():
            context.note(*action.entries)
        case CallModel():
            if instead := await model_calls.ask_model(context, action.summarise_before):
                await _begin(context, instead)
        case ValidateCall():
            await validation.vet(context, action.call)
        case RunReads():
            await tool_calls.read(context, action.calls)
        case RunTool():
            await tool_calls.execute(context, action.call)
        case CheckContent():
            check = checks.check_input if action.stage == "input" else checks.check_output
            context.note(await check(context))
        case OpenState():
            context.note(checks.open_state(context))
        # Had the recorded run done one of these, its next entry would have come from outside.
        case Reconcile():
            context.note(ToolReconciled(call=action.call.id))
        case Sleep():
            context.note(RunWaiting(reason="backoff"))
        case StartRun():
            context.note(RunStarted(definition=context.agent.served.definition))


def _call(entry: Entry) -> str | None:
    return getattr(entry, "call", None)


def _subject(entry: Entry) -> tuple[str, str | None]:
    return entry.kind, _call(entry) or getattr(entry, "stage", None)


def _merged(recorded: Entry, today: Entry) -> Entry:
    """The recorded entry, but for what the next action compares with today's definition."""
    if isinstance(recorded, ModelCallReserved) and isinstance(today, ModelCallReserved):
        return replace(recorded, size=today.size, shape=today.shape)
    if isinstance(recorded, ToolValidated | HandedOver):
        today.at = recorded.at
        return today
    return recorded
