"""The commands that callers publish."""

import re
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StringConstraints,
    model_validator,
)

from runkeel.core.jsontext import Json, dumps
from runkeel.core.limits import MAX_DOLLARS, MAX_SECONDS
from runkeel.core.money import dollars, nanos

ID = re.compile(r"[A-Za-z0-9_.:/@+=-]{1,200}")
RESERVED_PREFIX = "runkeel:"
MAX_METADATA_BYTES = 16 * 1024


def _id(value: str) -> str:
    if not ID.fullmatch(value):
        raise ValueError("an id is 1 to 200 letters, digits or any of _ . : / @ + = -")
    return value


def _unreserved(value: str) -> str:
    if value.startswith(RESERVED_PREFIX):
        raise ValueError(f"ids that start with {RESERVED_PREFIX!r} are runkeel's own")
    return value


def _small(value: Json) -> Json:
    if len(dumps(value)) > MAX_METADATA_BYTES:
        raise ValueError(f"must be at most {MAX_METADATA_BYTES} bytes as JSON")
    return value


def _printable(value: str) -> str:
    if not value.strip() or not value.isprintable():
        raise ValueError("must be a name with no control characters")
    return value


def _number(value: Any) -> Any:
    if isinstance(value, bool | str):
        raise ValueError("must be a number")
    return value


def _timestamp(value: Any) -> Any:
    # A bare number could be seconds, milliseconds or a duration.
    if not isinstance(value, datetime) and not (isinstance(value, str) and ":" in value):
        raise ValueError("must be an RFC 3339 time with an offset, such as 2030-01-31T09:00:00Z")
    return value


Id = Annotated[str, AfterValidator(_id), Field(json_schema_extra={"pattern": f"^{ID.pattern}$"})]
NewId = Annotated[Id, AfterValidator(_unreserved)]
Name = Annotated[str, StringConstraints(max_length=200), AfterValidator(_printable)]
Remark = Annotated[str, StringConstraints(max_length=4000)]
Jws = Annotated[str, StringConstraints(max_length=8192)]
Count = Annotated[int, Field(ge=1, le=10**12), BeforeValidator(_number)]
# Rounded down to a nano-dollar, and in one spelling, so that 1 and 1.0 are the same request.
Amount = Annotated[
    Decimal,
    Field(ge=Decimal(dollars(1)), le=MAX_DOLLARS),
    AfterValidator(lambda amount: Decimal(dollars(nanos(amount)))),
]
Time = Annotated[AwareDatetime, BeforeValidator(_timestamp)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, defer_build=True)


class RequestLimits(Strict):
    """Each applies only where it is tighter than the agent's own."""

    max_steps: Count | None = None
    max_tool_calls: Count | None = None
    max_seconds: Annotated[float, Field(gt=0, le=MAX_SECONDS), BeforeValidator(_number)] | None = (
        None
    )
    max_tokens: Count | None = None
    max_cost_usd: Amount | None = None
    max_repeats: Count | None = None
    max_children: Count | None = None
    max_depth: Annotated[int, Field(ge=0, le=100), BeforeValidator(_number)] | None = None


class Attachment(Strict):
    """An image or a file for the model."""

    type: Literal["image", "file"]
    url: Annotated[str, StringConstraints(pattern=r"^(https?://|data:)")]
    """A `data:` URL, or an address that the provider fetches. The worker fetches nothing."""
    filename: Name | None = None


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
    metadata: Annotated[Json, AfterValidator(_small)] | None = None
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
