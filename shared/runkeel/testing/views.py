"""What a harness shows of a run."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from runkeel.core.waits.approval import ApprovalRequested
from runkeel.core.waits.deferred import CallDeferred, CallSettled
from runkeel.core.waits.question import QuestionAsked
from runkeel.core.waits.unknown_outcome import OutcomeUnknown
from runkeel.messages import events as ev


@dataclass(frozen=True, kw_only=True)
class RunView:
    """A run at a moment when it has ended, or waits for a person, a service or a time."""

    run_id: str
    tenant: str
    status: str
    usage: ev.Usage
    output: Any = None
    error: ev.Error | None = None
    effects: list[ev.Effect] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)
    approvals: list[ApprovalRequested] = field(default_factory=list)
    questions: list[QuestionAsked] = field(default_factory=list)
    unknowns: list[OutcomeUnknown] = field(default_factory=list)
    deferred: list[CallDeferred] = field(default_factory=list)  # Until a `complete` comes.


def deferrals(
    events: Iterable[ev.Event], tenant: str, run_id: str, *, only_open: bool = False
) -> list[CallDeferred]:
    """Return the calls that a run and its children have deferred, oldest first."""
    calls: dict[str, CallDeferred] = {}
    for event in sorted(events, key=lambda event: event.sequence):
        if (event.data["tenant"], event.subject) != (tenant, run_id):
            continue
        if event.name == CallDeferred.event_name:
            calls[event.data["idempotency_key"]] = CallDeferred.model_validate(event.data)
        elif event.name == CallSettled.event_name and only_open:
            calls.pop(event.data["idempotency_key"], None)
    return list(calls.values())
