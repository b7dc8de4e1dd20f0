"""Takes a stored journal through today's code, and finds the first point where they differ.

`next_action` names each action and the engine's own code starts it, with a recorder that refuses
every commit. The engine neither calls a model nor causes an effect before a commit has landed, so
all that it can do is show the entries that it would write. Whatever came from outside the agent's
code (replies, results, decisions and the passing of time) is taken from the record.
"""

from collections import deque
from dataclasses import dataclass, replace
from typing import Any, cast

from runkeel.core import actions as a
from runkeel.core import entries as e
from runkeel.core.next_action import next_action
from runkeel.core.run import Run
from runkeel.core.transcript import Transcript
from runkeel.definitions.context import ToolError
from runkeel.engine import checks, model_calls, tool_calls, vetting
from runkeel.engine.claim import Claim
from runkeel.engine.lease import Lease
from runkeel.engine.plant import Plant
from runkeel.engine.recorder import Recorder
from runkeel.evaluation.deeds import Deed, deed, is_bookkeeping, is_from_outside
from runkeel.store.journal import Changes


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
        self.entries: list[e.Entry] = []
        self.changes = Changes()

    def note(self, *entries: e.Entry) -> None:
        self.entries += entries

    async def commit(self, *entries: e.Entry, also: Any = None) -> bool:
        self.entries += entries
        return False

    async def flush(self) -> None:
        pass

    confirm_ownership = flush


class _Differs(Exception):
    def __init__(self, recorded: Deed, today: Deed) -> None:
        self.recorded, self.today = recorded, today


class Lockstep:
    def __init__(self, plant: Plant, entries: list[e.Entry], earlier: Transcript) -> None:
        self._plant, self._record, self._run = plant, deque(entries), Run(earlier)
        self._previous: e.Entry | None = None

    async def first_difference(self) -> Difference | None:
        run, record = self._run, self._record
        try:
            while record:
                if run.agent and run.agent not in self._plant.agents:
                    raise _Differs(Deed(f"goes on as {run.agent}"), Deed("has no such agent"))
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
        claim = self._claim(listener)
        action = next_action(self._run, claim.rules)
        await _begin(claim, action)
        today, reads = listener.entries, isinstance(action, a.Read)
        entry = (reads and self._next_read(today)) or today[0]
        while self._match(entry) and self._record:
            today.remove(entry)
            following = self._next_read(today) if reads else next(iter(today), None)
            if following is None:
                return
            entry = following

    def _next_read(self, today: list[e.Entry]) -> e.Entry | None:
        """Reads run side by side, so the record gives their order. A crash may cut it short."""
        return next((entry for entry in today if _call(entry) == _call(self._record[0])), None)

    def _match(self, today: e.Entry) -> bool:
        """Move on by one of today's entries. False if the action has to be named afresh."""
        run, recorded = self._run, self._record[0]
        if isinstance(recorded, e.Resulted) and is_from_outside(run, recorded, self._previous):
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
            self._apply(e.Woke(at=self._record.popleft().at))
            return False
        else:
            raise _Differs(then, now)
        return True

    async def _vet_edit(self, entry: e.Entry) -> None:
        if isinstance(entry, e.Settled) and entry.arguments is not None:
            claim, call = self._claim(_Listener(self._run)), self._run.open_calls[entry.call]
            tool = claim.agent.served.tools[call.tool]
            try:
                await vetting.examine(claim, tool, call, entry.arguments)
            except ToolError as error:
                edit = f"the approver's edit of {call.tool} (call {call.id})"
                raise _Differs(Deed(f"takes {edit}"), Deed(f"refuses {edit}", str(error))) from None

    def _claim(self, listener: _Listener) -> Claim:
        return Claim(self._plant, cast(Recorder, listener))

    def _apply(self, entry: e.Entry) -> None:
        self._run.apply(entry)
        self._previous = entry


async def _begin(claim: Claim, action: a.Action) -> None:
    """Leaves at least one entry with the claim's recorder."""
    match action:
        case a.Note() | a.Commit():
            claim.note(*action.entries)
        case a.AskModel():
            if instead := await model_calls.ask_model(claim, action.summarise_before):
                await _begin(claim, instead)
        case a.Vet():
            await vetting.vet(claim, action.call)
        case a.Read():
            await tool_calls.read(claim, action.calls)
        case a.Execute():
            await tool_calls.execute(claim, action.call)
        case a.Check():
            check = checks.check_input if action.stage == "input" else checks.check_output
            claim.note(await check(claim))
        case a.OpenState():
            claim.note(checks.open_state(claim))
        # Had the recorded run done one of these, its next entry would have come from outside.
        case a.Reconcile():
            claim.note(e.Reconciled(call=action.call.id))
        case a.Sleep():
            claim.note(e.Parked(reason="backoff"))
        case a.Start():
            claim.note(e.Started(definition=claim.agent.served.definition))


def _call(entry: e.Entry) -> str | None:
    return getattr(entry, "call", None)


def _subject(entry: e.Entry) -> tuple[str, str | None]:
    return entry.kind, _call(entry) or getattr(entry, "stage", None)


def _merged(recorded: e.Entry, today: e.Entry) -> e.Entry:
    """The recorded entry, but for what the next action compares with today's definition."""
    if isinstance(recorded, e.Reserved) and isinstance(today, e.Reserved):
        return replace(recorded, size=today.size, shape=today.shape)
    if isinstance(recorded, e.Vetted | e.HandedOver):
        today.at = recorded.at
        return today
    return recorded
