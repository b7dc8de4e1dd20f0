"""All that an end user is shown of a run. A field or an event is hidden until it is listed here.

Left out on purpose: costs, `metadata`, an error's message, which may quote what a guardrail held
back, and all that is between the agent and its approvers, such as arguments, names and comments.
"""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from runkeel import Event
from runkeel.core.jsontext import Json
from runkeel.reports.readings import Reading, RunAttachment, RunMessage, RunStatus, WaitTopic


class OwnError(Reading):
    """Why a run failed."""

    code: str
    retryable: bool = False


class OwnResult(Reading):
    """What an end user sees of the data of `run.finished`."""

    tenant: str
    run_id: str
    agent: str | None = None
    last_agent: str | None = None
    session_id: str | None = None
    status: Literal["completed", "failed", "cancelled"]
    output: Any = None
    error: OwnError | None = None
    interrupted_by: str | None = None
    erased: bool = False


class OwnWait(Reading):
    """What an end user sees of a wait. Only a question is theirs to settle."""

    id: str
    topic: WaitTopic
    tenant: str
    run_id: str
    tool: str
    question: str | None
    answer_schema: Json | None = Field(serialization_alias="schema")
    asked_at: datetime
    expires_at: datetime | None


class OwnRun(Reading):
    """What an end user sees of a run in a listing."""

    tenant: str
    run_id: str
    agent: str
    status: RunStatus
    waiting_on: str | None
    code: str | None
    session_id: str | None
    requested_by: str | None
    retried_as: str | None
    created_at: datetime
    finished_at: datetime | None
    erased: bool


class OwnTurn(OwnRun):
    """What an end user sees of a run in a session."""

    retry_of: str | None
    input: Any
    attachments: list[RunAttachment]
    messages: list[RunMessage]
    output: Any
    waits: list[OwnWait]


class OwnRunDetails(OwnTurn):
    """What an end user sees of one run."""

    result: OwnResult | None


class OwnSession(Reading):
    """What an end user sees of a session."""

    tenant: str
    session_id: str
    turns: list[OwnTurn]
    earlier_cursor: str | None


# `requestdigest` is not among them: it is a hash of the request, with its `context`.
_ENVELOPE = ("specversion", "id", "source", "type", "subject", "time", "sequence")
_IN_EVERY_EVENT = ("tenant", "run_id")
EVENT_FIELDS: Mapping[str, Collection[str]] = {
    "run.started": ("session_id",),
    "step.finished": ("step",),
    "approval.requested": ("approval_id", "tool", "expires_at"),
    "approval.decided": ("approval_id", "tool", "verdict"),
    "question.asked": ("question_id", "question", "schema", "expires_at"),
    "question.answered": ("question_id", "verdict"),
    "outcome.unknown": ("call_id", "tool"),
    "outcome.resolved": ("call_id", "verdict"),
    "call.deferred": ("tool", "expires_at"),
    "call.settled": ("tool", "verdict"),
    "text.delta": ("step", "attempt", "offset", "text"),
    "tool.started": ("step", "tool", "call_id"),
    "tool.finished": ("step", "tool", "call_id", "outcome"),
    "tool.progress": ("call_id", "text"),
}


def own_event(event: Event) -> Json | None:
    """Return what an end user sees of an event or a live message, if anything."""
    if event.name == "run.finished":
        data = OwnResult.model_validate(event.data).model_dump()
    elif event.name in EVENT_FIELDS:
        shown = (*_IN_EVERY_EVENT, *EVENT_FIELDS[event.name])
        data = {field: event.data[field] for field in shown if field in event.data}
    else:
        return None
    return {attribute: getattr(event, attribute) for attribute in _ENVELOPE} | {"data": data}
