"""The catalogue of commands: the one list of which there are.

Subjects and queues, the AsyncAPI document, signatures, metrics and dispatch all derive from it.
To add a command, declare and list it here, and write its handler in `engine/commands/NAME.py`.
A command by which a person settles a wait is declared in `core.waits`, and needs neither.
"""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, StrictBool, model_validator

from runkeel.core.entries import RunRequested
from runkeel.core.jsontext import Json, digest
from runkeel.core.pauses import ALL_TENANTS, Target
from runkeel.core.request import LimitOverrides, RunRequest
from runkeel.core.typed_json import from_json
from runkeel.core.waits import WAIT_TYPES, CompleteCommand
from runkeel.core.wire.commands import Command
from runkeel.core.wire.fields import (
    Amount,
    Attachment,
    Count,
    ExternalId,
    Id,
    Jws,
    Metadata,
    Name,
    NewId,
    OnBusy,
    Priority,
    Remark,
    ReplyToken,
    RequestLimits,
    Time,
)


class StartCommand(Command):
    """A command that creates a run. Its hash tells a repeat from another use of the same id."""

    # The field that holds the id of the run to create.
    new_id_field: ClassVar[str]

    @property
    def answered_under(self) -> str:
        return str(getattr(self, self.new_id_field))

    @property
    def request_hash(self) -> str:
        # A caller may choose a new `command_id` each time that it sends the same request.
        supplied = {name: value for name, value in self.as_json().items() if name != "command_id"}
        return digest(supplied)[:32]


class RunCommand(StartCommand):
    """Start a run. The same request again starts nothing."""

    name = "run"
    new_id_field = "run_id"

    run_id: NewId
    """Chosen by the caller, and the request's idempotency key."""
    agent: Id
    """The name of the agent to run."""
    agent_version: Id | None = None
    """The version of the agent to use, whatever its share. The session then keeps that version."""
    input: Any
    """Text, or any JSON."""
    session_id: ExternalId | None = None
    """Runs of one session share history and state, and take turns."""
    on_busy: OnBusy = None
    """If its session has an open turn: `queue` behind it (the default), `interrupt` it, or `reject`
    this run."""
    private: StrictBool | None = None
    """The run may use only uploads and a session that belong to `requested_by`. The session then
    accepts only that person's runs."""
    attachments: Annotated[list[Attachment], Field(max_length=20)] | None = None
    """Up to 20 images and files for the model."""
    context: Json | None = None
    """Data for tools and instructions. The model sees only what they pass on."""
    metadata: Metadata | None = None
    """Echoed in every event."""
    reply_to: ReplyToken | None = None
    """The run's events also go to `runkeel.replies.<reply_to>`."""
    limits: RequestLimits | None = None
    dry_run: StrictBool | None = None
    """Execute only `read` tools, and report what else would have been done."""
    progress: StrictBool | None = None
    """Also publish `run.started` and `step.finished`."""
    stream: StrictBool | None = None
    """Send the reply's text as it comes, and what tools are doing, to `runkeel.live.<reply_to>`."""
    priority: Priority = None
    """From -100 to 100, and 0 by default. Of a tenant's queued runs, the highest goes first."""
    not_before: Time | None = None
    """The run does not start before this time."""
    deadline: Time | None = None
    """The run is ended at this time, even if it is waiting."""
    data_subject: ExternalId | None = None
    """The person whose data this is, for `erase`."""
    requested_by: Name | None = None
    """The person who asks for the run, and so cannot approve its calls or those of its children."""
    batch: Id | None = None
    """Runs with one batch are followed, summed, cancelled and retried together."""

    @model_validator(mode="after")
    def _streams_to_somewhere(self) -> Self:
        if self.stream and self.reply_to is None:
            raise ValueError("stream needs reply_to, which says where live messages go")
        return self

    @model_validator(mode="after")
    def _private_to_someone(self) -> Self:
        if self.private and self.requested_by is None:
            raise ValueError("private: give requested_by, to whom the run is private")
        return self

    def as_request(self) -> RunRequest:
        return from_json(RunRequest, self.as_json())

    def first_entry(self, at: int = 0, traceparent: str | None = None) -> RunRequested:
        """Return the entry that the run's journal begins with."""
        return RunRequested(
            at=at,
            request=self.as_request(),
            traceparent=traceparent,
            requested_by=self.requested_by,
            priority=self.priority or 0,
            batch=self.batch,
            stream=bool(self.stream),
            on_busy=self.on_busy,
            agent_version=self.agent_version,
        )


class CancelCommand(Command):
    """End a run, its children and its open approvals."""

    name = "cancel"

    run_id: Id
    reason: Remark | None = None

    @property
    def answered_under(self) -> str:
        return self.run_id


class _ContinueCommand(StartCommand):
    """A command whose run begins with a copy of another's journal."""

    new_id_field = "new_run_id"

    run_id: Id
    new_run_id: NewId
    limits: RequestLimits | None = None
    """Limits that replace those of the original request. What was spent still counts."""
    by: Name | None = None

    @property
    def limit_overrides(self) -> LimitOverrides | None:
        return None if self.limits is None else from_json(LimitOverrides, self.as_json()["limits"])


class RetryCommand(_ContinueCommand):
    """Continue a failed run under a new id."""

    name = "retry"

    @property
    def request_hash(self) -> str:
        return digest([self.run_id, self.as_json().get("limits")])[:32]


class WhatIfCommand(_ContinueCommand):
    """Continue a copy of a stored run from one of its steps, as a dry run that asks nobody."""

    name = "what_if"

    step: Count = 1
    """The first step that the model is asked for again. Those before it are kept."""
    agent_version: Id | None = None
    """A version of the agent that had the run at that step. By default it is today's default."""

    @property
    def request_hash(self) -> str:
        limits = self.as_json().get("limits")
        return digest([self.name, self.run_id, self.step, self.agent_version, limits])[:32]


_ERASE_TARGETS = ("run_id", "session_id", "data_subject")


class EraseCommand(Command):
    """Remove the content of a run, a session, or all runs of a data subject."""

    model_config = ConfigDict(
        json_schema_extra={
            "oneOf": [
                {"required": [target], "properties": {target: {"type": "string"}}}
                for target in _ERASE_TARGETS
            ]
        }
    )

    name = "erase"
    must_be_signed = True

    run_id: Id | None = None
    session_id: ExternalId | None = None
    data_subject: ExternalId | None = None
    by: Name | None = None
    signature: Jws | None = None

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if len(self.target) != 1:
            raise ValueError("give exactly one of run_id, session_id and data_subject")
        return self

    @property
    def target(self) -> dict[str, str]:
        """The field that says what to erase, with its value."""
        return {name: value for name, value in self.as_json().items() if name in _ERASE_TARGETS}


class CreditCommand(Command):
    """Give a tenant back spend that was only estimated, such as for calls lost in an outage."""

    name = "credit"
    must_be_signed = True
    signed_by_hash: ClassVar = {"reason": "reason_hash"}

    since: Time
    """The start of the time in which the calls were charged."""
    until: Time
    """The end of that time, which must not be in the future."""
    model: Name | None = None
    """Only the calls to this model."""
    max_usd: Amount | None = None
    """If the calls come to more, the command is rejected."""
    reason: Remark | None = None
    by: Name
    signature: Jws | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.since >= self.until:
            raise ValueError("since must be before until")
        return self

    def as_json(self) -> Json:
        amount = {} if self.max_usd is None else {"max_usd": f"{self.max_usd:f}"}
        return super().as_json() | amount


class ScheduleCommand(Command):
    """Pause a schedule, resume it, or trigger a run of it now."""

    name = "schedule"

    schedule: Id
    """The schedule's name."""
    action: Literal["pause", "resume", "trigger"]
    run_id: NewId | None = None
    """With `trigger`, and only then: the new run's id, which is also its idempotency key."""
    reason: Remark | None = None
    by: Name | None = None

    @model_validator(mode="after")
    def _run_id_only_to_trigger(self) -> Self:
        if (self.action == "trigger") != (self.run_id is not None):
            raise ValueError("give run_id with the action trigger, and with no other")
        return self

    @property
    def answered_under(self) -> str | None:
        return self.run_id


class CommandOnAPause(Command):
    """A command that names a pause. Ids are never used again, so a repeat of one does nothing."""

    must_be_signed = True
    signed_by_hash: ClassVar = {"reason": "reason_hash"}

    pause_id: Id
    """The pause's id. Whoever pauses chooses a new one each time."""
    all_tenants: StrictBool | None = None
    """The pause is over all tenants. `tenant` then only says whose events answer the command."""
    reason: Remark | None = None
    by: Name
    signature: Jws | None = None

    @property
    def paused_tenant(self) -> str:
        return ALL_TENANTS if self.all_tenants else self.tenant


class PauseCommand(CommandOnAPause):
    """Stop new calls of an agent or a tool. If neither is named, stop all of the tenant's."""

    name = "pause"

    agent: Id | None = None
    agent_version: Id | None = None
    """Only this version of `agent`."""
    tool: Id | None = None
    """A tool's name, or a hosted tool's type."""

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if self.agent and self.tool:
            raise ValueError("give an agent or a tool, and not both")
        if self.agent_version and not self.agent:
            raise ValueError("agent_version: give the agent too")
        return self

    @property
    def target(self) -> Target:
        return Target(self.paused_tenant, self.agent, self.agent_version, self.tool)


class ResumeCommand(CommandOnAPause):
    """End one pause. Its runs go on, unless another pause covers them."""

    name = "resume"


_ALL: tuple[type[Command], ...] = (
    RunCommand,
    CancelCommand,
    *(wait_type.command for wait_type in WAIT_TYPES.values() if wait_type.command),
    CompleteCommand,
    RetryCommand,
    WhatIfCommand,
    EraseCommand,
    CreditCommand,
    ScheduleCommand,
    PauseCommand,
    ResumeCommand,
)
COMMAND_MODELS = {model.name: model for model in _ALL}
COMMAND_NAMES = tuple(COMMAND_MODELS)
START_COMMAND_NAMES = tuple(model.name for model in _ALL if issubclass(model, StartCommand))
