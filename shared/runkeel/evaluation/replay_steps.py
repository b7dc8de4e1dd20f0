"""What a journal entry means to a replay."""

import json
from dataclasses import dataclass, field
from typing import Any

from runkeel.core.entries import (
    ChildFinished,
    ChildStarted,
    ContentChecked,
    DecisionRefused,
    Entry,
    HandedOver,
    ModelCallEnded,
    ModelCallReserved,
    ModelFellBack,
    OldResultsCleared,
    PlanChanged,
    RunEnded,
    RunRequested,
    RunResumed,
    RunRetried,
    RunStarted,
    RunStopping,
    RunWaiting,
    StateOpened,
    StepReported,
    TimePassed,
    ToolAttemptFailed,
    ToolFinished,
    ToolReconciled,
    ToolStarted,
    ToolValidated,
    TurnCame,
    WaitOpened,
    WaitSettled,
)
from runkeel.core.run import Run

# Facts that no agent's code decides.
_GIVEN = (
    *(
        RunRequested,
        RunRetried,
        RunStarted,
        TurnCame,
        RunResumed,
        TimePassed,
        RunWaiting,
        OldResultsCleared,
    ),
    *(
        ModelCallEnded,
        WaitSettled,
        DecisionRefused,
        ToolReconciled,
        ChildFinished,
        StateOpened,
        ModelFellBack,
    ),
)
_IMPOSED = ("cancelled", "too_many_crashes", "tenant_budget", "unknown_tenant", "unknown_agent")
_CLOSED = ("skipped", "interrupted", "unknown", "expired")
_GO_ON = ("approve", "retry", "withdrawn")  # Verdicts that bring no result with them.


@dataclass(frozen=True)
class ReplayStep:
    what: str
    detail: str = field(default="", compare=False)  # Wording, which may change freely.

    def __str__(self) -> str:
        return f"{self.what}: {self.detail[:500]}" if self.detail else self.what


def is_from_outside(run: Run, entry: Entry, previous: Entry | None) -> bool:
    if isinstance(entry, ToolFinished | ToolAttemptFailed):
        call = run.open_calls[entry.call]
        by_key = call.key is not None and getattr(entry, "outcome", "") in ("reused", "invalid")
        settled = (
            isinstance(previous, WaitSettled | ToolReconciled)
            and previous.call == entry.call
            and (isinstance(previous, ToolReconciled) or previous.verdict not in _GO_ON)
        )
        return call.in_flight or call.child is not None or by_key or settled
    return isinstance(entry, _GIVEN) or (isinstance(entry, RunStopping) and entry.code in _IMPOSED)


def is_bookkeeping(entry: Entry) -> bool:
    """An entry that only one side may have, as after a new check that passes."""
    passed = isinstance(entry, ContentChecked) and entry.verdict == "pass"
    return passed or isinstance(
        entry, ToolValidated | StepReported | StateOpened | OldResultsCleared
    )


def deed(run: Run, entry: Entry) -> ReplayStep:
    """`run` is the state just before the entry."""
    match entry:
        case ModelCallReserved():
            return ReplayStep("calls the model" + (" for a summary" if entry.summarises else ""))
        case ModelFellBack():
            return ReplayStep("falls back to the next model")
        case ContentChecked(verdict="pass"):
            typed = "" if entry.output is None else f" as {_json(entry.output)}"
            return ReplayStep(f"accepts the {entry.stage}{typed}")
        case ContentChecked(verdict="repair"):
            return ReplayStep("sends the answer back", entry.message)
        case ContentChecked() | RunStopping():
            return ReplayStep(f"stops as {entry.code}", entry.message)
        case RunEnded():
            return ReplayStep(f"ends as {entry.status}")
        case PlanChanged():
            return ReplayStep(f"has the plan {_json(entry.items)}")
        case HandedOver():
            return ReplayStep(f"hands over to {entry.agent}")
        case RunWaiting():
            return ReplayStep(f"waits ({entry.reason})")
    return _deed_of_call(run, entry) if hasattr(entry, "call") else ReplayStep(entry.kind)


def _deed_of_call(run: Run, entry: Any) -> ReplayStep:
    call = run.open_calls[entry.call]
    named = f"{call.tool} (call {call.id})"
    match entry:
        case ToolValidated():
            key = f" and the business key {entry.key[:8]}" if entry.key else ""
            return ReplayStep(f"prepares {named} with {_json(entry.arguments)}{key}")
        case WaitOpened(topic="approval"):
            of = " or ".join(sorted(entry.details["approvers"])) or "anyone"
            return ReplayStep(f"asks {of} to approve {named}")
        case WaitOpened(topic="question"):
            return ReplayStep(f"asks the question of {named}")
        case WaitOpened():
            return ReplayStep(f"asks what became of {named}")
        case ToolStarted():
            return ReplayStep(
                f"{'tries again' if call.stumble else 'runs'} {named} as {entry.effect}"
            )
        case ToolFinished(outcome="invalid"):
            return ReplayStep(f"refuses {named}", entry.content)
        case ToolFinished() if entry.outcome in _CLOSED or call.stumble:
            return ReplayStep(f"closes {named} as {entry.outcome}", entry.content)
        case ToolFinished() if call.effect == "local" and entry.state:
            return ReplayStep(f"runs {named}, which sets {_json(entry.state)}")
        case ToolFinished() | ToolAttemptFailed():
            return ReplayStep(f"runs {named}")
        case ChildStarted():
            return ReplayStep(f"delegates {named}")
    return ReplayStep(f"has {entry.kind} {named}")


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
