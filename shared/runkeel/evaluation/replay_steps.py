"""What a journal entry means to a replay: a fact to take as given, or a step to compare."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from runkeel.core.calls import Call
from runkeel.core.entries import (
    CallEntry,
    ChildFinished,
    ChildStarted,
    ContentChecked,
    DecisionRefused,
    EarlierInputChecked,
    Entry,
    FreshResultsCut,
    GuardsPassed,
    HandedOver,
    HistoryWithdrawn,
    InstructionsFailed,
    InstructionsWritten,
    LateAttemptEnded,
    LateEffectFound,
    LateEffectRecorded,
    ModelCallDelayed,
    ModelCallEnded,
    ModelCallReserved,
    ModelFellBack,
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
    TimePassed,
    ToolAttemptFailed,
    ToolCallDelayed,
    ToolFinished,
    ToolReconciled,
    ToolStarted,
    ToolStartWithdrawn,
    ToolValidated,
    TurnCame,
    UnansweredLeftOut,
    VersionChosen,
    VersionMoved,
    VoteCast,
    WaitOpened,
    WaitSettled,
)
from runkeel.core.run import Run
from runkeel.core.terms import Terms
from runkeel.core.typed_json import to_json
from runkeel.core.waits import (
    ApprovalWait,
    PostponedResult,
    QuestionWait,
    SleepWait,
    UnknownOutcomeWait,
    Wait,
    read_wait,
)

# Facts that no agent's code decides.
_GIVEN_ENTRIES = (
    ChildFinished,
    DecisionRefused,
    EarlierInputChecked,
    FreshResultsCut,
    HistoryWithdrawn,
    InstructionsFailed,
    InstructionsWritten,
    LateAttemptEnded,
    LateEffectFound,
    LateEffectRecorded,
    ModelCallDelayed,
    ModelCallEnded,
    ModelFellBack,
    ModelsStartedOver,
    OldResultsCleared,
    PriceCorrected,
    RunRequested,
    RunResumed,
    RunRetried,
    RunStarted,
    RunWaiting,
    SessionJoined,
    StateOpened,
    TimePassed,
    ToolCallDelayed,
    ToolReconciled,
    ToolStartWithdrawn,
    TurnCame,
    UnansweredLeftOut,
    VersionChosen,
    VersionMoved,
    VoteCast,
    WaitSettled,
)
_BOOKKEEPING = (
    FreshResultsCut,
    GuardsPassed,
    InstructionsWritten,
    LateEffectRecorded,
    OldResultsCleared,
    StateOpened,
    StepReported,
    ToolValidated,
)
_IMPOSED_STOPS = (
    "cancelled",
    "interrupted",
    "session_busy",
    "too_many_crashes",
    "damaged_journal",
    "internal_error",
    "tenant_budget",
    "unknown_tenant",
    "unknown_agent",
)
_OUTCOMES_OF_CLOSED_CALLS = ("skipped", "interrupted", "unknown", "expired")
_VERDICTS_WITHOUT_RESULT = ("approve", "retry", "withdrawn")
_MAX_DETAIL_CHARS = 500


@dataclass(frozen=True)
class ReplayStep:
    """Something that a run did, in words. Two runs agree where these are equal."""

    what: str
    detail: str = field(default="", compare=False)  # Wording, which may change freely.

    def __str__(self) -> str:
        return f"{self.what}: {self.detail[:_MAX_DETAIL_CHARS]}" if self.detail else self.what


def is_from_outside(run: Run, entry: Entry, previous: Entry | None) -> bool:
    """Return whether a recorded entry is a fact that today's code cannot be asked to reproduce."""
    if isinstance(entry, RunStopping):
        return entry.code in _IMPOSED_STOPS
    if isinstance(entry, WaitOpened):
        if postponed := postponement_in(entry):
            # A tool's body asks for it, and no body runs in a replay. But a read's sleep would hold
            # up the reads that began beside it, so it is compared together with them.
            return postponed.has_effect or not isinstance(postponed, SleepWait)
        # An approver's edit is what asks again.
        return isinstance(previous, WaitSettled) and previous.replaced_by == entry.wait_id
    if not isinstance(entry, ToolFinished | ToolAttemptFailed):
        return isinstance(entry, _GIVEN_ENTRIES)
    call = run.calls.open[entry.call_id]
    if call.attempts.in_flight or call.child:
        return True
    return _is_from_business_key(call, entry) or _brings_result(previous, call)


def postponement_in(entry: Entry) -> PostponedResult | None:
    """Return the sleep or the deferred result that an entry begins, if it begins one."""
    wait = read_wait(entry.topic, entry.details) if isinstance(entry, WaitOpened) else None
    return wait if isinstance(wait, PostponedResult) else None


def is_bookkeeping(entry: Entry) -> bool:
    """Return whether it is fine for only one side to have an entry, as after a new check passes."""
    if isinstance(entry, ContentChecked):
        return entry.verdict == "pass"
    return isinstance(entry, _BOOKKEEPING)


def step_of(run: Run, entry: Entry) -> ReplayStep:
    """Return what an entry does. `run` is the state just before it."""
    match entry:
        case CallEntry():
            return _step_of_call(run.calls.open[entry.call_id], entry)
        case ModelCallReserved():
            return ReplayStep("calls the model" + (" for a summary" if entry.summarises else ""))
        case InstructionsFailed():
            return ReplayStep("gets no instructions", entry.message)
        case ModelFellBack():
            return ReplayStep("falls back to the next model")
        case ContentChecked(verdict="pass"):
            typed = "" if entry.output is None else f" as {_as_json(entry.output)}"
            return ReplayStep(f"accepts the {entry.stage}{typed}")
        case ContentChecked(verdict="repair"):
            return ReplayStep("sends the answer back", entry.message)
        case ContentChecked() | RunStopping():
            return ReplayStep(f"stops as {entry.code}", entry.message)
        case RunEnded():
            return ReplayStep(f"ends as {entry.status}")
        case PlanChanged():
            return ReplayStep(f"has the plan {_as_json([to_json(item) for item in entry.items])}")
        case HandedOver():
            return ReplayStep(f"hands over to {entry.agent}")
        case RunWaiting():
            return ReplayStep(f"waits ({entry.reason})")
        case TimePassed():
            return ReplayStep("waits (backoff)")
    return ReplayStep(entry.kind)


def _step_of_call(call: Call, entry: CallEntry) -> ReplayStep:
    named = f"{call.tool} (call {call.id})"
    failed_before = call.attempts.last_failure is not None
    match entry:
        case ToolValidated():
            key = f" and the business key {entry.key[:8]}" if entry.key else ""
            return ReplayStep(f"prepares {named} with {_as_json(entry.arguments)}{key}")
        case GuardsPassed():
            key = f" with the business key {entry.key[:8]}" if entry.key else ""
            return ReplayStep(f"clears {named}{key}")
        case WaitOpened():
            return ReplayStep(f"{_asks(read_wait(entry.topic, entry.details))} {named}")
        case ToolStarted():
            verb = "tries again" if failed_before else "runs"
            return ReplayStep(f"{verb} {named} as {entry.effect}")
        case ToolFinished(outcome="invalid"):
            return ReplayStep(f"refuses {named}", entry.content)
        case ToolFinished() if entry.outcome in _OUTCOMES_OF_CLOSED_CALLS or failed_before:
            return ReplayStep(f"closes {named} as {entry.outcome}", entry.content)
        case ToolFinished() if call.effect == "local" and entry.state:
            return ReplayStep(f"runs {named}, which sets {_as_json(entry.state)}")
        case ToolFinished() | ToolAttemptFailed():
            return ReplayStep(f"runs {named}")
        case ChildStarted():
            return ReplayStep(f"delegates {named}")
    return ReplayStep(f"has {entry.kind} {named}")


def asks_to_approve(terms: Terms) -> str:
    """Return who is asked, in words that do not depend on the order of the approvers."""
    return f"asks {replace(terms, approvers=sorted(terms.approvers))} to approve"


def _asks(wait: Wait) -> str:
    match wait:
        case ApprovalWait():
            return asks_to_approve(wait.terms)
        case QuestionWait():
            return "asks the question of"
        case UnknownOutcomeWait():
            return "asks what became of"
    return f"waits for the {wait.noun} of"


def _is_from_business_key(call: Call, entry: ToolFinished | ToolAttemptFailed) -> bool:
    is_reused = isinstance(entry, ToolFinished) and entry.outcome in ("reused", "invalid")
    return is_reused and call.clearance.key is not None


def _brings_result(previous: Entry | None, call: Call) -> bool:
    """Return whether the entry before a call's result is the verdict that gave it that result."""
    if isinstance(previous, WaitSettled):
        return previous.call_id == call.id and previous.verdict not in _VERDICTS_WITHOUT_RESULT
    return isinstance(previous, ToolReconciled | LateAttemptEnded) and previous.call_id == call.id


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
