"""The commands that callers publish."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    StrictBool,
    StringConstraints,
    model_validator,
)

from runkeel.core.jsontext import Json
from runkeel.messages.fields import (
    Attachment,
    Id,
    Jws,
    Metadata,
    Name,
    NewId,
    Remark,
    RequestLimits,
    Strict,
    Time,
)


class Command(Strict):
    tenant: Id = "default"
    """Whose run it is."""
    command_id: Id | None = None
    """Echoed in the events that answer the command."""


class RunCommand(Command):
    """Start a run. The same request again starts nothing."""

    run_id: NewId
    """Chosen by the caller, and the request's idempotency key."""
    agent: Id
    input: Any
    """Text, or any JSON."""
    session_id: Id | None = None
    """Runs of one session share history and state, and take turns."""
    attachments: Annotated[list[Attachment], Field(max_length=20)] | None = None
    context: Json | None = None
    """For tools. The model never sees it."""
    metadata: Metadata | None = None
    """Echoed in every event."""
    reply_to: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,100}$")] | None = None
    """The run's events also go to `runkeel.replies.<reply_to>`."""
    limits: RequestLimits | None = None
    dry_run: StrictBool | None = None
    """Execute only `read` tools, and report what else would have been done."""
    progress: StrictBool | None = None
    """Also publish `run.started` and `step.finished`."""
    not_before: Time | None = None
    deadline: Time | None = None
    data_subject: Id | None = None
    """The person whose data this is, for `erase`."""


class CancelCommand(Command):
    """End a run, its children and its open approvals."""

    run_id: Id
    reason: Remark | None = None


class DecideCommand(Command):
    """Approve or reject one gated call."""

    run_id: Id
    approval_id: Id
    verdict: Literal["approve", "reject"]
    by: Name
    arguments: Json | None = None
    """An edit: all the arguments that the call is to run with."""
    comment: Remark | None = None
    """On a rejection, the model sees it."""
    signature: Jws | None = None

    @model_validator(mode="after")
    def _only_approvals_edit(self) -> Self:
        if self.arguments is not None and self.verdict != "approve":
            raise ValueError("arguments: only an approval can edit the call")
        return self


class AnswerCommand(Command):
    """Answer an agent's question."""

    run_id: Id
    question_id: Id
    answer: Any
    by: Name | None = None
    signature: Jws | None = None


class ResolveCommand(Command):
    """Say what became of a call whose outcome is unknown."""

    run_id: Id
    call_id: Id
    outcome: Literal["done", "retry", "failed"]
    by: Name
    result: Any = None
    """What the model is told."""
    signature: Jws | None = None


class RetryCommand(Command):
    """Continue a failed run under a new id."""

    run_id: Id
    new_run_id: NewId
    limits: RequestLimits | None = None
    """Each takes the place of the first request's. What was spent still counts."""
    by: Name | None = None


class EraseCommand(Command):
    """Remove the content of a run, a session, or all runs of a data subject."""

    run_id: Id | None = None
    session_id: Id | None = None
    data_subject: Id | None = None
    by: Name | None = None
    signature: Jws | None = None

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if sum(x is not None for x in (self.run_id, self.session_id, self.data_subject)) != 1:
            raise ValueError("give exactly one of run_id, session_id and data_subject")
        return self


COMMAND_MODELS: dict[str, type[Command]] = {
    "run": RunCommand,
    "cancel": CancelCommand,
    "decide": DecideCommand,
    "answer": AnswerCommand,
    "resolve": ResolveCommand,
    "retry": RetryCommand,
    "erase": EraseCommand,
}
COMMAND_NAMES = tuple(COMMAND_MODELS)
