"""A run's state: the fold of its journal."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from runkeel.core.calls import Call
from runkeel.core.entries import (
    ChildFinished,
    ChildStarted,
    ContentChecked,
    Entry,
    HandedOver,
    ModelCallEnded,
    ModelCallFailed,
    ModelCallReserved,
    ModelFellBack,
    ModelReplied,
    OldResultsCleared,
    PlanChanged,
    RunEnded,
    RunRequested,
    RunResumed,
    RunRetried,
    RunStarted,
    RunStopping,
    StateOpened,
    StepReported,
    ToolFinished,
    TurnCame,
    WaitSettled,
    retry_of,
)
from runkeel.core.jsontext import Json, as_text
from runkeel.core.money import dollars
from runkeel.core.transcript import Message, Transcript


@dataclass(slots=True)
class Usage:
    steps: int = 0
    tool_calls: int = 0
    retries: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: int | None = 0
    priced: int = 0  # The part of the cost that is known, which is what a cap goes by.
    estimated: bool = False

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def charge(self, spent: "ModelCallEnded | Usage") -> None:
        self.input_tokens += spent.input_tokens
        self.cached_tokens += spent.cached_tokens
        self.output_tokens += spent.output_tokens
        self.cost = None if self.cost is None or spent.cost is None else self.cost + spent.cost
        self.priced += spent.priced if isinstance(spent, Usage) else spent.cost or 0
        self.estimated |= spent.estimated

    def public(self) -> Json:
        shown = (name for name in self.__slots__ if name not in ("cost", "priced"))
        counts = {name: getattr(self, name) for name in shown}
        return counts | {"cost_usd": None if self.cost is None else dollars(self.cost)}


@dataclass(slots=True)
class Run:
    transcript: Transcript = field(default_factory=Transcript)
    request: Json = field(default_factory=dict)
    parent: Json | None = None
    traceparent: str | None = None
    agent: str = ""  # The agent that has the conversation now.
    inherited_limits: Json | None = None  # Of the agents that handed it over.

    at: int = 0  # The time of the last entry, which is all that the core knows of time.
    requested_at: int = 0
    worked: int = 0
    usage: Usage = field(default_factory=Usage)

    awaits_turn: bool = False
    started: RunStarted | None = None
    input_checked: bool = False
    state: Json = field(default_factory=dict)
    shape: str | None = None
    plan: list[Json] | None = None
    replans: int = 0

    reservation: ModelCallReserved | None = None  # Open: a model call is in flight, or was cut off.
    model_index: int = 0
    failure: ModelCallFailed | None = None
    failures: int = 0
    overflows: int = 0
    # The last reply with its reservation: from these the size of the next prompt is known.
    last: tuple[ModelCallReserved, ModelReplied] | None = None
    measured_size: int | None = None  # The transcript's size at `last`; None once it is compacted.
    compacted: bool = False  # A summary was made since the last step.

    calls: list[Call] = field(default_factory=list)  # Of the latest step.
    open_calls: dict[str, Call] = field(default_factory=dict)
    closed_calls: list[Call] = field(default_factory=list)
    repeats: dict[str, tuple[str, int]] = field(default_factory=dict)
    settled: dict[str, WaitSettled] = field(default_factory=dict)
    children: int = 0
    effects: list[Json] = field(default_factory=list)
    reported: int = 0

    answer: ModelReplied | None = None
    repairs: int = 0
    accepted: ContentChecked | None = None
    stop: RunStopping | None = None
    finished: RunEnded | None = None

    @property
    def tenant(self) -> str:
        return str(self.request["tenant"])

    @property
    def run_id(self) -> str:
        return str(self.request["run_id"])

    @property
    def dry_run(self) -> bool:
        return bool(self.request.get("dry_run"))

    @property
    def output(self) -> Any:
        if self.stop or not self.answer:
            return None
        typed = self.accepted.output if self.accepted else None
        return self.answer.text if typed is None else typed

    def apply(self, entry: Entry) -> None:
        if self.started and not isinstance(entry, RunResumed | RunRetried):
            self.worked += entry.at - self.at
        self.at = entry.at
        self.usage.retries += retry_of(entry) is not None
        if (call_id := getattr(entry, "call", None)) is not None:
            self._apply_to_call(self.open_calls[call_id], entry)
        elif isinstance(entry, ModelCallReserved):
            self.reservation = entry
        elif isinstance(entry, ModelCallEnded):
            self._apply_charge(entry)
        else:
            self._apply_to_run(entry)

    def _apply_to_run(self, entry: Entry) -> None:
        match entry:
            case RunRequested():
                self.request, self.parent = entry.request, entry.parent
                self.agent, self.requested_at = entry.request["agent"], entry.at
                self.awaits_turn, self.traceparent = entry.awaits_turn, entry.traceparent
            case RunStarted():
                self.started, self.state, self.shape = entry, entry.state or {}, entry.shape
                self.transcript.end = entry.history[-1][1] if entry.history else 0
                self.transcript.request = self.transcript.end
                text = as_text(self.request["input"])
                attachments = self.request.get("attachments")
                self.transcript.add(Message("user", text, attachments=attachments))
            case RunEnded():
                self.finished = entry
            case RunStopping():
                self.stop = self.stop or entry
            case RunRetried():
                self._apply_retry(entry)
            case TurnCame():
                self.awaits_turn = False
            case StateOpened():
                self.state, self.shape = entry.state, entry.shape
            case ContentChecked():
                self._apply_check(entry)
            case PlanChanged():
                self.replans += entry.replan
                self.plan = entry.items
            case HandedOver():
                self.agent, self.inherited_limits, self.model_index = entry.agent, entry.limits, 0
                self.input_checked = False
            case StepReported():
                self.reported = self.usage.steps
            case ModelFellBack():
                self.model_index, self.failures = self.model_index + 1, 0
            case OldResultsCleared():
                self.transcript.clear(entry.before)
                self.measured_size, self.overflows = None, 0

    def _apply_retry(self, entry: RunRetried) -> None:
        kept = {k: v for k, v in self.request.items() if k not in ("deadline", "not_before")}
        self.request = kept | {"run_id": entry.run_id, "command_id": entry.command_id}
        if entry.limits is not None:
            self.request["limits"] = self.request.get("limits", {}) | entry.limits
        self.stop = self.finished = self.failure = self.answer = self.accepted = None
        self.failures = self.model_index = self.repairs = self.overflows = 0
        self.requested_at, self.awaits_turn = entry.at, entry.awaits_turn
        self.repeats.clear()
        for index, effect in enumerate(self.effects):
            verdict = (entry.resolved or {}).get(effect["call_id"])
            if verdict and effect["outcome"] == "unknown":
                self.effects[index] = effect | {"outcome": verdict}
                finding = "took effect" if verdict == "done" else "did not take effect"
                note = f"[The {effect['tool']} call whose outcome was unknown {finding}.]"
                self.transcript.add(Message("user", note))

    def _apply_check(self, entry: ContentChecked) -> None:
        if entry.verdict == "block":
            self.stop = self.stop or RunStopping(code=entry.code, message=entry.message)
        elif entry.stage == "input":
            self.input_checked = True
        elif entry.verdict == "pass":
            self.accepted = entry
        else:
            self.answer = None
            self.repairs += 1
            self.transcript.add(Message("user", f"Your answer was not accepted. {entry.message}"))

    def _apply_charge(self, entry: ModelCallEnded) -> None:
        reservation, self.reservation = self.reservation, None
        assert reservation is not None
        self.usage.charge(entry)
        if isinstance(entry, ModelCallFailed):
            self.failure = entry
            if entry.reason == "context_overflow":
                self.overflows += 1
            elif entry.reason != "cut_off":
                self.failures += 1
        elif isinstance(entry, ModelReplied):
            self.usage.steps += 1
            self.failure, self.failures, self.overflows = None, 0, 0
            self.last, self.calls = (reservation, entry), []
            self.compacted = reservation.summarises is not None
            if reservation.summarises is not None:
                self.transcript.summarise(reservation.summarises, entry.text)
                self.measured_size = None
            else:
                self._apply_reply(entry)

    def _apply_reply(self, reply: ModelReplied) -> None:
        self.measured_size = self.transcript.size
        if reply.text or reply.calls:
            self.transcript.add(
                Message("assistant", reply.text, reply.calls, model=reply.model, extra=reply.extra)
            )
        self.answer = None if reply.calls else reply
        origin = (self.tenant, self.run_id)
        for position, spec in enumerate(reply.calls or (), 1):
            self.calls.append(Call(f"{self.usage.steps}.{position}", origin, *spec))
        self.open_calls = {call.id: call for call in self.calls}

    def _apply_to_call(self, call: Call, entry: Entry) -> None:
        call.apply(entry)
        match entry:
            case ToolFinished():
                self._close(call, entry)
            case WaitSettled():
                self.settled[entry.wait] = entry
            case ChildStarted():
                self.children += 1
                call.spawned_after = self.worked
            case ChildFinished():
                self.usage.charge(Usage(**entry.usage))
                self.effects += entry.effects
                # Children that ran side by side count as long as the slowest took.
                self.worked = max(self.worked, call.spawned_after + entry.worked)

    def _close(self, call: Call, result: ToolFinished) -> None:
        del self.open_calls[call.id]
        self.closed_calls.append(call)
        self.usage.tool_calls += result.outcome != "skipped"
        if call.effect != "read" and result.outcome in ("done", "simulated"):
            for other in self.open_calls.values():
                other.stale = True
        if result.state:
            self.state = self.state | result.state
        if call.effect not in (None, "read", "local"):
            effect: Json = {"tool": call.tool, "call_id": call.public_id, "outcome": result.outcome}
            if result.outcome == "simulated":
                effect["arguments"] = call.arguments
            self.effects.append(effect)
        content, count = self.repeats.get(call.signature, ("", 0))
        self.repeats[call.signature] = (
            result.content,
            count + 1 if content == result.content else 1,
        )
        if not self.open_calls:
            # Results enter in the model's order, whichever call ended first.
            for each in self.calls:
                self.transcript.add(Message("tool", _result_text(each), answers=each.wire_id))


def fold(entries: Iterable[Entry], earlier: Transcript | None = None) -> Run:
    run = Run(earlier or Transcript())
    for entry in entries:
        run.apply(entry)
    return run


def _result_text(call: Call) -> str:
    assert call.result is not None
    if call.approval and call.approval.arguments is not None:
        edit = as_text(call.approval.arguments)
        return (
            f"[A person changed the arguments to {edit} before approving.]\n{call.result.content}"
        )
    return call.result.content
