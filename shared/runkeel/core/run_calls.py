"""The part of a run's state that concerns its tool calls."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from runkeel.core.calls import Call
from runkeel.core.entries import (
    Entry,
    GuardsPassed,
    Outcome,
    ToolFinished,
    ToolValidated,
    VoteCast,
    WaitSettled,
)
from runkeel.core.jsontext import as_text
from runkeel.core.transcript import Message
from runkeel.core.usage import EffectRecord
from runkeel.core.waits import SleepWait


class Repetition(NamedTuple):
    """The latest result of some call, and how many times in a row that call has given it."""

    content: str
    times: int


@dataclass(slots=True)
class ToolCalls:
    """A run's tool calls: those of the latest step, and what is remembered of the earlier ones."""

    of_latest_step: list[Call] = field(default_factory=list)
    open: dict[str, Call] = field(default_factory=dict)  # By id, in the model's order.
    closed: list[Call] = field(default_factory=list)
    settled_waits: dict[str, WaitSettled] = field(default_factory=dict)  # By the wait's id.
    votes: dict[str, list[VoteCast]] = field(default_factory=dict)  # Likewise, of open ones too.
    effects: list[EffectRecord] = field(default_factory=list)  # Those of children included.
    has_unlisted_effects: bool = False  # As in `ChildFinished`, for any child.
    children_started: int = 0
    repetitions: dict[str, Repetition] = field(default_factory=dict)  # By `Call.content_hash`.
    # The calls whose guards have been asked since anything else happened, in that order.
    just_guarded: list[str] = field(default_factory=list)
    # The ids of calls that were found to be done after their run had ended, each with whether the
    # state has been brought up to date with it. One is "left" by an agent that lacks its tool.
    late_effects: dict[str, Literal["found", "recorded", "left"]] = field(default_factory=dict)
    failed: int = 0  # Those of children included.
    fatal: str | None = None  # The text of the first `Fatal`, until the run is retried.
    # Messages that have to wait until the latest step's results are in the conversation.
    held_back: list[Message] = field(default_factory=list)

    def track_guards(self, entry: Entry) -> None:
        if isinstance(entry, ToolValidated | GuardsPassed):
            self.just_guarded.append(entry.call_id)
        else:
            self.just_guarded.clear()

    def let_delayed_calls_ask_again(self) -> None:
        """Forget that calls were refused a place, since their turn may have come meanwhile."""
        for call in self.open.values():
            call.attempts.in_line = False

    def unrecorded_late_effect(self) -> str | None:
        return next((call for call, stage in self.late_effects.items() if stage == "found"), None)

    def offer_late_effects_again(self) -> None:
        """Let the agent that takes over see the late effects that the last one had no tool for."""
        for call, stage in self.late_effects.items():
            if stage == "left":
                self.late_effects[call] = "found"

    def resolve(self, public_id: str, took_effect: bool, content: str) -> None:
        """Give a call that was closed as unknown the result that was learned later."""
        for call in self.closed:
            if call.result and call.result.outcome == "unknown" and call.public_id == public_id:
                outcome: Outcome = "done" if took_effect else "failed"
                call.result = replace(call.result, outcome=outcome, content=content)
                if took_effect:
                    self.late_effects.setdefault(public_id, "found")

    def begin_step(self, calls: list[Call]) -> None:
        self.of_latest_step = calls
        self.open = {call.id: call for call in calls}

    def provisional(self) -> list[Call]:
        """Return the calls whose results a retry takes back."""
        return [call for call in self.of_latest_step if call.result and call.result.provisional]

    def reopen(self, call: Call, run_id: str) -> None:
        """Take back a call's result, so that the run with this id makes the call afresh."""
        assert call.result is not None
        self.closed.remove(call)
        self.effects = [effect for effect in self.effects if effect.call_id != call.public_id]
        self.failed -= call.result.counts_as_failed
        if call.child:
            self.children_started -= 1
            self.failed -= call.child.failed_tool_calls
        self.open[call.id] = call.afresh(run_id)
        self.of_latest_step[self.of_latest_step.index(call)] = self.open[call.id]

    def waiting_in(self, wait_id: str) -> Call | None:
        """Return the call that is in this wait now, if there is one."""
        waiting = (call for call in self.open.values() if call.wait and call.wait.id == wait_id)
        return next(waiting, None)

    def record_settlement(self, call: Call, settled: WaitSettled) -> None:
        """Remember how a wait ended. The call is still in it."""
        self.settled_waits[settled.wait_id] = settled
        if isinstance(call.postponed_by, SleepWait):
            self.repetitions.clear()  # To look again after a sleep is no loop.

    def times_repeated(self, call: Call) -> int:
        """Return how many times in a row calls like this one have given the same result."""
        repetition = self.repetitions.get(call.content_hash)
        return repetition.times if repetition else 0

    def close(self, call: Call, result: ToolFinished) -> None:
        del self.open[call.id]
        self.closed.append(call)
        self.failed += result.counts_as_failed
        self.fatal = self.fatal or result.fatal
        if call.has_effect:
            self.effects.append(_effect_of(call, result))
        last = self.repetitions.get(call.content_hash)
        times = last.times + 1 if last and last.content == result.content else 1
        self.repetitions[call.content_hash] = Repetition(result.content, times)

    def result_messages(self) -> list[Message]:
        """Return the latest step's results in the model's order, whichever call ended first."""
        return [
            Message("tool", _result_text(call), answers=call.spec.wire_id)
            for call in self.of_latest_step
        ]


def _effect_of(call: Call, result: ToolFinished) -> EffectRecord:
    return EffectRecord(
        tool=call.tool,
        call_id=call.public_id,
        outcome=result.outcome,
        arguments=call.clearance.arguments if result.outcome == "simulated" else None,
    )


def _result_text(call: Call) -> str:
    assert call.result is not None
    clearance = call.clearance
    if clearance.approval is None or not clearance.is_edited:
        return call.result.content
    notice = f"[A person changed the arguments to {as_text(clearance.arguments)} before approving.]"
    return f"{notice}\n{call.result.content}"
