"""The events that workers publish: the `data` of each, and its CloudEvents envelope.

Every model accepts fields that it does not know, as every consumer must.
"""

from typing import Any, Generic, Literal

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypeVar

from runkeel.core.jsontext import Json

Output = TypeVar("Output", default=Any)


class Open(BaseModel):
    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True, defer_build=True)


class Error(Open):
    code: str
    message: str
    retryable: bool = False
    """Whether a `retry` with nothing changed may work."""


class Usage(Open):
    steps: int = 0
    tool_calls: int = 0
    retries: int = 0
    input_tokens: int = 0
    """Cached tokens included."""
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: str | None = None
    """A decimal string, or null for a model with no known price."""
    estimated: bool = False
    """Whether some call reported no usage, and was charged its reservation."""


class Effect(Open):
    tool: str
    call_id: str
    outcome: str
    arguments: Json | None = None
    """In a dry run: what would have been done."""


class Data(Open):
    tenant: str
    run_id: str | None = None
    agent: str | None = None
    metadata: Json | None = None
    command_id: str | None = None
    """Of the command that this event answers."""
    omitted: list[str] | None = None
    """Fields that were too large for the broker. `runkeel show` has them."""


class RunFinished(Data, Generic[Output]):
    """Once for every run, however it ends."""

    status: Literal["completed", "failed", "cancelled"]
    output: Output | None = None
    output_ref: str | None = None
    """In place of an output too large for the broker. `Client` follows it."""
    error: Error | None = None
    effects: list[Effect] = Field(default_factory=list)
    usage: Usage
    session_id: str | None = None
    cancel_command_id: str | None = None
    """Of the `cancel` that ended the run. It is also the `command_id` if the request had none."""
    dry_run: bool = False
    parent_run_id: str | None = None
    erased: bool = False
    """The run's content was erased or purged, and only its status and totals are left."""


class Surfaced(Data):
    child_run_id: str | None = None
    """Set if it was a child that asked. `run_id` is then the root run, which the reply names."""


class ApprovalRequested(Surfaced):
    """A gated call waits for a `decide`."""

    approval_id: str
    tool: str
    arguments: Json | None = None
    arguments_hash: str
    summary: str
    approvers: list[str]
    """Empty if anyone may decide."""
    expires_at: str


class ApprovalDecided(Surfaced):
    """A decision took effect."""

    approval_id: str
    tool: str
    verdict: Literal["approve", "reject", "expired", "withdrawn"]
    by: str | None = None
    comment: str | None = None
    arguments: Json | None = None
    """After any edit."""


class QuestionAsked(Surfaced):
    """The agent waits for an `answer`."""

    question_id: str
    question: str
    answer_schema: Json | None = Field(default=None, alias="schema")
    expires_at: str


class QuestionAnswered(Surfaced):
    """A question is no longer open."""

    question_id: str
    verdict: Literal["answered", "expired", "withdrawn"]
    by: str | None = None


class OutcomeUnknown(Surfaced):
    """A call may or may not have had its effect, and waits for a `resolve`."""

    call_id: str
    tool: str
    arguments: Json | None = None
    arguments_hash: str
    reason: str
    approvers: list[str]
    """Who may resolve it. Empty if anyone may."""


class OutcomeResolved(Surfaced):
    """An unknown outcome was settled, by a person or by the tool's `reconcile`."""

    call_id: str
    verdict: Literal["done", "retry", "failed"]
    by: str | None = None


class CommandRejected(Data):
    """A command was refused. The ids that it named are echoed."""

    command: str
    error: Error


class DataErased(Data):
    """An `erase` is done."""

    session_id: str | None = None
    counts: dict[str, int]


class BudgetWarning(Data):
    """A tenant has spent 80% of this period's budget."""

    period: str
    budget_usd: str
    spent_usd: str


class RunStarted(Data):
    """Only with `progress`."""

    session_id: str | None = None


class StepTool(Open):
    tool: str
    outcome: str
    seconds: float | None = None


class StepFinished(Data):
    """Only with `progress`."""

    step: int
    model: str
    tools: list[StepTool]
    usage: Usage
    """Of the run so far."""
    cost_usd: str | None = None
    """Of this step."""
    seconds: float
    plan: list[Json] | None = None


EVENT_MODELS: dict[str, type[Data]] = {
    "run.finished": RunFinished,
    "approval.requested": ApprovalRequested,
    "approval.decided": ApprovalDecided,
    "question.asked": QuestionAsked,
    "question.answered": QuestionAnswered,
    "outcome.unknown": OutcomeUnknown,
    "outcome.resolved": OutcomeResolved,
    "command.rejected": CommandRejected,
    "data.erased": DataErased,
    "budget.warning": BudgetWarning,
    "run.started": RunStarted,
    "step.finished": StepFinished,
}


class Event(Open):
    """A CloudEvents 1.0 event."""

    specversion: Literal["1.0"]
    id: str
    """The same in a repeat."""
    source: str
    type: str
    subject: str | None = None
    """The run id."""
    time: str
    sequence: str
    """Zero-padded. It rises within a run, with gaps."""
    data: Json

    @property
    def name(self) -> str:
        return self.type.removeprefix("runkeel.")
