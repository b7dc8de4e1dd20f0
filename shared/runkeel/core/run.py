"""A run's state, which is nothing more than its journal applied one entry after another."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from runkeel.core import continuing
from runkeel.core.calls import Call
from runkeel.core.entries import (
    CallEntry,
    ChildFinished,
    ChildStarted,
    ContentChecked,
    EarlierInputChecked,
    Entry,
    FreshResultsCut,
    HandedOver,
    HistoryWithdrawn,
    InstructionsFailed,
    InstructionsWritten,
    LateEffectFound,
    LateEffectRecorded,
    ModelCallDelayed,
    ModelCallFailed,
    ModelCallReserved,
    ModelCallWithdrawn,
    ModelFellBack,
    ModelReplied,
    ModelsStartedOver,
    OldResultsCleared,
    PlanChanged,
    PriceCorrected,
    RunEnded,
    RunRequested,
    RunResumed,
    RunRetried,
    RunStarted,
    RunStopping,
    RunWaiting,
    SessionJoined,
    StateOpened,
    StepReported,
    ToolAttemptFailed,
    ToolFinished,
    TurnCame,
    UnansweredLeftOut,
    VersionChosen,
    VersionMoved,
    VoteCast,
    WaitSettled,
    WhatIfBegan,
    retry_of,
)
from runkeel.core.jsontext import as_text
from runkeel.core.output_caps import CapHistory
from runkeel.core.request import LimitOverrides, Parent, RunRequest
from runkeel.core.run_calls import ToolCalls
from runkeel.core.run_instructions import Instructions
from runkeel.core.run_model import ModelCalls
from runkeel.core.run_parts import Ending, Notes, Times
from runkeel.core.transcript import Message, Transcript
from runkeel.core.usage import Usage

# The codes of a run that could not be carried on. They replace any earlier reason to stop.
FORCED_ENDS = ("damaged_journal", "internal_error")

# The request of a run whose journal is empty, as it is after an erasure.
_NO_REQUEST = RunRequest(tenant="", run_id="", agent="", input=None)


@dataclass(slots=True)
class Run:
    """Everything that is known of a run: its journal, applied to its session's conversation."""

    transcript: Transcript = field(default_factory=Transcript)
    requested: RunRequested | None = None  # The first entry, which a retry does not change.
    request: RunRequest = _NO_REQUEST
    parent: Parent | None = None
    traceparent: str | None = None
    agent: str = ""  # The agent that has the conversation now.
    inherited_limits: LimitOverrides | None = None  # Of the agents that handed it over.
    # By agent. None is a choice too: that of the agent's default, whatever a deploy makes it.
    versions: dict[str, str | None] = field(default_factory=dict)

    joins_later: bool = False  # It has yet to take its place in its session.
    awaits_turn: bool = False
    earlier_inputs: dict[int, bool] = field(default_factory=dict)  # Whether each passed, by row.
    started: RunStarted | None = None
    input_checked: bool = False
    steps_reported: int = 0

    times: Times = field(default_factory=Times)
    usage: Usage = field(default_factory=Usage)
    notes: Notes = field(default_factory=Notes)
    instructions: Instructions = field(default_factory=Instructions)
    model: ModelCalls = field(default_factory=ModelCalls)
    caps: CapHistory = field(default_factory=CapHistory)
    price_corrections: dict[str, int] = field(default_factory=dict)  # In percent, by `price_id`.
    calls: ToolCalls = field(default_factory=ToolCalls)
    ending: Ending = field(default_factory=Ending)

    @property
    def tenant(self) -> str:
        return self.request.tenant

    @property
    def run_id(self) -> str:
        return self.request.run_id

    @property
    def agent_version(self) -> str | None:
        """The version of the agent that was asked, whichever has the conversation now."""
        return self.versions.get(self.request.agent)

    @property
    def current_version(self) -> str | None:
        return self.versions.get(self.agent)

    @property
    def priority(self) -> int:
        return self.requested.priority if self.requested else 0

    @property
    def batch(self) -> str | None:
        return self.requested.batch if self.requested else None

    @property
    def streams(self) -> bool:
        """Whether the caller asked for live messages. A child sends none."""
        return self.requested is not None and self.requested.stream

    @property
    def callers_digest(self) -> str | None:
        return self.requested.callers_digest if self.requested else None

    @property
    def requested_by(self) -> str | None:
        """Who asked for the run, or for the one that it continues or is a child of."""
        return self.requested.requested_by if self.requested else None

    @property
    def what_if_of(self) -> str | None:
        """In a what-if and in its children: the id of the run that it goes on from."""
        return self.requested.what_if_of if self.requested else None

    @property
    def root_run_id(self) -> str:
        """The id that callers know: the run's own, or for a child that of the top of its tree."""
        return self.parent.root_run_id if self.parent else self.run_id

    @property
    def input_message(self) -> Message:
        return Message("user", as_text(self.request.input), attachments=self.request.attachments)

    def apply(self, entry: Entry) -> None:
        if self.started and _ends_working_time(entry):
            self.times.worked += entry.at - self.times.now
        self.times.now = entry.at
        self.calls.track_guards(entry)
        if retry_of(entry):
            self.usage.retries += 1
        match entry:
            case CallEntry():
                self._apply_to_call(self.calls.open[entry.call_id], entry)

            case ModelCallReserved():
                self.model.record_reservation(entry)
            case ModelCallWithdrawn():
                self.model.withdraw_reservation()
            case ModelReplied():
                self._apply_reply(entry)
            case ModelCallFailed():
                self.usage.add_spending(entry.spending)
                self.model.record_failure(entry)
                self.caps.record(entry)
            case PriceCorrected():
                self.price_corrections[entry.price_id] = entry.percent
            case ModelCallDelayed():
                self.model.record_delay(entry)
            case ModelFellBack():
                self.model.fall_back()
                self.caps = CapHistory()
                self.transcript.offer_all_again()
            case ModelsStartedOver():
                self.model.start_over()
                self.caps = CapHistory()
                self.transcript.offer_all_again()
            case RunWaiting():
                self.model.record_waiting(entry)
            case RunResumed():
                self.calls.let_delayed_calls_ask_again()
            case OldResultsCleared():
                self.transcript.clear_results(entry.before)
                self.model.measured_size = None
                self.model.overflows = 0
                self.caps.lowest_refused = None
            case FreshResultsCut():
                self.transcript.cut_fresh_results(entry.characters)
                self.model.overflows = 0
                self.caps.lowest_refused = None
            case HistoryWithdrawn():
                self.transcript.withdraw(entry.objection)
                self.model.failures -= 1  # There are only so many of these, so they use no retry.
            case UnansweredLeftOut():
                self.transcript.leave_out_unanswered_inputs()
                self.model.allow_a_last_try()

            case RunRequested():
                self._apply_request(entry)
            case WhatIfBegan():
                continuing.apply_what_if(self, entry)
            case RunRetried():
                continuing.apply_retry(self, entry)
            case SessionJoined():
                self.joins_later = False
            case TurnCame():
                self.awaits_turn = False
            case EarlierInputChecked():
                self.earlier_inputs[entry.row] = entry.passed
            case RunStarted():
                self._apply_start(entry)
            case StateOpened():
                self.notes.state = entry.state
                self.notes.state_schema = entry.state_schema
            case ContentChecked():
                self._apply_check(entry)
            case InstructionsWritten() | InstructionsFailed():
                self.instructions.record(entry)
            case PlanChanged():
                self.notes.plan = entry.items
                self.notes.replans += entry.replan
            case HandedOver():
                self._become(entry.agent, entry.agent_version)
                self.inherited_limits = entry.limits
                self.model.index = 0
                self.caps = CapHistory()
                self.input_checked = False
                self.calls.offer_late_effects_again()
            case VersionChosen() | VersionMoved():
                self._become(self.agent, entry.agent_version)
            case LateEffectFound():
                self.calls.late_effects.setdefault(entry.wait_id, "found")
            case LateEffectRecorded():
                self.calls.late_effects[entry.wait_id] = (
                    "left" if entry.left_for_later else "recorded"
                )
            case StepReported():
                self.steps_reported = self.usage.steps
            case RunStopping() if entry.code in FORCED_ENDS:
                self.ending.stop = entry
            case RunStopping():
                self.ending.stop = self.ending.stop or entry
            case RunEnded():
                self.ending.finished = entry

    def _apply_request(self, entry: RunRequested) -> None:
        self.requested = entry
        self.request = entry.request
        self.parent = entry.parent
        self.traceparent = entry.traceparent
        self.agent = entry.request.agent
        self.versions = {self.agent: entry.agent_version} if entry.agent_version else {}
        self.joins_later = entry.joins_later
        self.awaits_turn = entry.awaits_turn
        self.times.requested_at = entry.at

    def _become(self, agent: str, version: str | None) -> None:
        self.agent = agent
        self.versions[agent] = version
        self.instructions = Instructions()

    def _apply_start(self, entry: RunStarted) -> None:
        self.started = entry
        self.versions = {**(entry.session_versions or {}), **self.versions}
        self.notes.state = entry.state or {}
        self.notes.state_schema = entry.state_schema
        self.transcript.begin_turn(self.input_message, entry.first_index)

    def _apply_check(self, entry: ContentChecked) -> None:
        ending = self.ending
        if entry.verdict == "block":
            ending.stop = ending.stop or RunStopping(code=entry.code, message=entry.message)
        elif entry.stage == "input":
            self.input_checked = True
        elif entry.verdict == "pass":
            ending.accepted = entry
        else:
            ending.answer = None
            ending.repairs += 1
            self.transcript.add(Message("user", f"Your answer was not accepted. {entry.message}"))

    def _apply_reply(self, reply: ModelReplied) -> None:
        self.usage.add_spending(reply.spending)
        self.usage.steps += 1
        self.caps.record(reply)
        summarised_before = self.model.record_reply(reply).reservation.summarises
        if summarised_before is not None:
            self.transcript.summarise(summarised_before, reply.text)
            self.model.measured_size = None
            self.caps.lowest_refused = None
            self.calls.begin_step([])
            return
        self.model.measured_size = self.transcript.size
        self.transcript.record_answer()
        if reply.text or reply.calls:
            self.transcript.add(
                Message("assistant", reply.text, reply.calls, model=reply.model, extra=reply.extra)
            )
        self.ending.answer = None if reply.calls else reply
        self.calls.begin_step(
            [
                Call(f"{self.usage.steps}.{position}", self.tenant, self.run_id, spec, spec.effect)
                for position, spec in enumerate(reply.calls or (), 1)
            ]
        )

    def _apply_to_call(self, call: Call, entry: CallEntry) -> None:
        if isinstance(entry, WaitSettled):
            self.calls.record_settlement(call, entry)
        call.apply(entry, self.times.worked)
        match entry:
            case ToolFinished():
                self._close_call(call, entry)
            case ToolAttemptFailed():
                self.calls.fatal = self.calls.fatal or entry.fatal
            case VoteCast():
                self.calls.votes.setdefault(entry.wait_id, []).append(entry)
            case ChildStarted():
                self.calls.children_started += 1
            case ChildFinished():
                assert call.child is not None
                self.usage.add_spending(entry.usage)
                self.calls.effects += entry.effects
                self.calls.has_unlisted_effects |= entry.has_unlisted_effects
                self.calls.failed += entry.failed_tool_calls
                call.child.failed_tool_calls = entry.failed_tool_calls
                # Children that ran side by side count for as long as the slowest took.
                self.times.worked = max(self.times.worked, call.child.parent_worked + entry.worked)

    def _close_call(self, call: Call, result: ToolFinished) -> None:
        self.calls.close(call, result)
        if result.outcome != "skipped":
            self.usage.tool_calls += 1
        if result.state:
            self.notes.state = self.notes.state | result.state
        if not self.calls.open:
            for message in (*self.calls.result_messages(), *self.calls.held_back):
                self.transcript.add(message)
            self.calls.held_back = []


def _ends_working_time(entry: Entry) -> bool:
    """Return whether the time that led up to an entry was spent working, and not waiting."""
    if isinstance(entry, ModelCallFailed):
        return not entry.excused
    return not isinstance(entry, RunResumed | RunRetried)


def fold(entries: Iterable[Entry], earlier: Transcript | None = None) -> Run:
    """Return the state that a journal leads to. `earlier` is its session's conversation so far."""
    run = Run(earlier or Transcript())
    for entry in entries:
        run.apply(entry)
    return run
