"""The values that an application reads through `Client`, and that the gateway serves.

None has a request's `context`, an agent's instructions or state, or a model's reasoning.
"""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from runkeel.core.jsontext import Json
from runkeel.messages.events import RunFinished, Usage

Item = TypeVar("Item")

RunStatus = Literal["queued", "running", "waiting", "completed", "failed", "cancelled"]
WaitTopic = Literal["approval", "question", "unknown"]


class Reading(BaseModel):
    """A value that was read from the record."""

    model_config = ConfigDict(
        frozen=True,
        use_attribute_docstrings=True,
        defer_build=True,
        from_attributes=True,
        validate_by_name=True,
        serialize_by_alias=True,
    )


class Listing(Reading, Generic[Item]):
    """One page of runs or of waits."""

    items: list[Item]
    next_cursor: str | None
    """Pass it as `after` for the next page. None on the last."""


class RunOverview(Reading):
    """A run in a listing."""

    tenant: str
    run_id: str
    agent: str
    """The agent that was asked."""
    agent_version: str | None
    """That agent's version. Unless its request names one, a run has none until it starts."""
    status: RunStatus
    waiting_on: str | None
    """What a waiting run waits for, such as `approval`, `children` or `session`."""
    code: str | None
    """The error code of a run that failed or was cancelled."""
    session_id: str | None
    batch: str | None
    requested_by: str | None
    retried_as: str | None
    """The run that continues this one."""
    what_if_of: str | None
    """If it is a what-if: the run that it went on from."""
    steps: int
    failed_tool_calls: int
    cost_usd: str | None
    """A decimal string, with the children that have ended. None if no price is known."""
    created_at: datetime
    finished_at: datetime | None
    erased: bool
    """Its content was erased or purged, and only its status and totals are left."""


class WaitDetails(Reading):
    """An open wait for a person, with all that is needed to settle it."""

    id: str
    """For `approve` and `reject`, `answer` or `resolve`, by its topic."""
    topic: WaitTopic
    tenant: str
    run_id: str
    """The root run, which is the one that a decision names."""
    child_run_id: str | None
    """Set if it was a child that asked."""
    agent: str
    tool: str
    summary: str | None
    """For an approval, the text that describes the call."""
    arguments: Json | None
    """As they were parsed, which is what the tool gets. A secret is masked."""
    defaults: list[str]
    """JSON Pointers to what the model left out of `arguments`."""
    arguments_hash: str | None
    """What a signature is bound to."""
    question: str | None
    answer_schema: Json | None = Field(alias="schema")
    """The JSON Schema that an answer must match. In JSON its name is `schema`."""
    reason: str | None
    """Why an outcome is unknown."""
    approvers: list[str]
    """Empty if anyone may decide."""
    requested_by: str | None
    """The person whose yes does not count."""
    quorum: int
    """How many different people must say yes."""
    voters: list[str]
    """Those who have said yes so far."""
    missing: int
    """How many yeses are still needed."""
    asked_at: datetime
    expires_at: datetime | None


class PauseDetails(Reading):
    """An operator's pause. With no `agent` and no `tool` it covers all that its tenant does."""

    pause_id: str
    tenant: str
    """`*` if it is over all tenants."""
    agent: str | None
    agent_version: str | None
    tool: str | None
    by: str
    reason: str | None
    paused_at: datetime
    confirmed_at: datetime | None
    """From then on, no worker has started a call that it covers."""
    resumed_at: datetime | None
    resumed_by: str | None
    resume_reason: str | None


class RunAttachment(Reading):
    """An image or a file that came with a run's input."""

    type: Literal["image", "file"]
    url: str
    filename: str | None


class RunMessage(Reading):
    """One message between the user and an agent."""

    role: Literal["user", "assistant"]
    kind: Literal["input", "text", "question", "answer"]
    text: str
    """A value that is not text is given as JSON."""
    agent: str
    """The agent that said it, or that it was said to."""
    step: int | None
    """As in a live message. None for the input, and for what a child asked and was told."""
    question_id: str | None
    """Of a question, and of its answer."""
    at: datetime


class RunTranscript(RunOverview):
    """A run with what was said in it. An erased one has no content."""

    retry_of: str | None
    """In a retry: the run that was first requested. Its messages are repeated here."""
    input: Any
    attachments: list[RunAttachment]
    messages: list[RunMessage]
    """Oldest first, from the input to the answer."""
    output: Any
    """None unless the run has completed."""
    waits: list[WaitDetails]
    """The open ones, its children's included, oldest first."""


class RunDetails(RunTranscript):
    """A run as it stands now."""

    parent_run_id: str | None
    metadata: Json
    wakes_at: datetime | None
    """When a waiting run's next timer is due, such as an expiry or the end of a sleep."""
    pause: PauseDetails | None
    """The pause that it waits for, if `waiting_on` is `pause`."""
    usage: Usage
    """So far, with the children that have ended."""
    result: RunFinished[Any] | None
    """The data of its `run.finished`, once it has ended."""


class SessionTranscript(Reading):
    """Some consecutive turns of a session."""

    tenant: str
    session_id: str
    turns: list[RunTranscript]
    """Oldest first. The turn that is open comes before those that are queued behind it."""
    earlier_cursor: str | None
    """Pass it as `before` for the turns before these. None if there are none."""
