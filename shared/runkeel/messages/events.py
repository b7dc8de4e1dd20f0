"""The events that workers publish: the `data` of each, and its CloudEvents envelope.

The events of a wait are declared with that wait, in `core.waits`. Every model accepts fields that
it does not know, as every consumer must.
"""

from typing import Any, Generic, Literal

from pydantic import Field
from typing_extensions import TypeVar

from runkeel.core.jsontext import Json
from runkeel.core.waits import WAIT_TYPES
from runkeel.core.waits.votes import ApprovalVoted
from runkeel.core.wire.events import EventData, Tolerant

Output = TypeVar("Output", default=Any)


class Error(Tolerant):
    """Why a run failed, or why a command was rejected."""

    code: str
    message: str
    retryable: bool = False
    """Whether a `retry` with nothing changed may work."""


class Usage(Tolerant):
    """What a run has spent. Tokens and cost include those of its children."""

    steps: int = 0
    tool_calls: int = 0
    failed_tool_calls: int = 0
    """Calls whose outcome is `failed`, or whose hook raised. Those of children are included."""
    retries: int = 0
    input_tokens: int = 0
    """Cached tokens included."""
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: str | None = None
    """A decimal string, or null for a model with no known price."""
    estimated: bool = False
    """Whether some call reported no usage, and was charged its reservation."""


class Effect(Tolerant):
    """How a call to a tool that can change something ended."""

    tool: str
    call_id: str
    outcome: str
    arguments: Json | None = None
    """In a dry run: what would have been done."""


class RunFinished(EventData, Generic[Output]):
    """A run has ended. Every run has one such event, however it ends."""

    event_name = "run.finished"

    status: Literal["completed", "failed", "cancelled"]
    output: Output | None = None
    output_ref: str | None = None
    """Set if the output is too large for the broker. `Client` then reads it from the database."""
    error: Error | None = None
    effects: list[Effect] = Field(default_factory=list)
    usage: Usage
    session_id: str | None = None
    cancel_command_id: str | None = None
    """The `command_id` of the `cancel` that ended the run. If the request had no `command_id`, the
    event gives this one there too."""
    interrupted_by: str | None = None
    """With the error code `interrupted`: the later run of its session that stopped it."""
    dry_run: bool = False
    what_if_of: str | None = None
    """In a what-if and in its children: the id of the original run."""
    parent_run_id: str | None = None
    batch: str | None = None
    """The request's batch. A child or a retry inherits the batch of the run that it came from."""
    agent_version: str | None = None
    """The version of `agent` that the run ended under. Null if it had none."""
    last_agent: str | None = None
    """The agent that answered: `agent`, or the last one handed over to. Null once erased."""
    erased: bool = False
    """The run's content was erased or purged, and only its status and totals are left."""


class CommandRejected(EventData):
    """A command was refused. The ids that it named are echoed."""

    event_name = "command.rejected"

    command: str
    error: Error


class DataErased(EventData):
    """An `erase` is done."""

    event_name = "data.erased"

    session_id: str | None = None
    counts: dict[str, int]


class BudgetWarning(EventData):
    """A tenant has spent 80% of this period's budget."""

    event_name = "budget.warning"

    period: str
    budget_usd: str
    spent_usd: str


class BudgetCredited(EventData):
    """A `credit` is done."""

    event_name = "budget.credited"

    by: str
    calls: int
    """The model calls whose estimated cost was given back. There may be none."""
    amount_usd: str
    reason: str | None = None


class ScheduleChanged(EventData):
    """A `schedule` command is done. After a trigger, `run_id` is the new run."""

    event_name = "schedule.changed"

    schedule: str
    action: Literal["pause", "resume", "trigger"]
    by: str | None = None
    reason: str | None = None


class ScheduleSkipped(EventData):
    """One or more ticks of a schedule started no run."""

    event_name = "schedule.skipped"

    schedule: str
    reason: str
    """`overlap` if the last run was open, `missed` after downtime, or `refused`."""
    first_tick: str
    last_tick: str
    open_run_id: str | None = None
    """With `overlap`: the run that was open."""
    error: Error | None = None
    """With `refused`: why a `run` command would have been rejected."""


class PauseEvent(EventData):
    """What both events of a pause say. `agent` is set if it is an agent that is paused."""

    pause_id: str
    all_tenants: bool
    agent_version: str | None = None
    tool: str | None = None
    by: str
    reason: str | None = None


class PauseConfirmed(PauseEvent):
    """From now until its resume, no worker starts a call that the pause covers."""

    event_name = "pause.confirmed"


class PauseEnded(PauseEvent):
    """A `resume` is done. If it was a repeat, `by` and `reason` are those of the first one."""

    event_name = "pause.ended"


class RunStarted(EventData):
    """Only with `progress`."""

    event_name = "run.started"

    session_id: str | None = None


class StepTool(Tolerant):
    """How one tool call of a step ended."""

    tool: str
    outcome: str
    seconds: float | None = None


class StepFinished(EventData):
    """Only with `progress`."""

    event_name = "step.finished"

    step: int
    model: str
    tools: list[StepTool]
    usage: Usage
    """The run's usage so far."""
    cost_usd: str | None = None
    """The cost of this step."""
    seconds: float
    plan: list[Json] | None = None


_ALL: tuple[type[EventData], ...] = (
    RunFinished,
    *(
        model
        for wait in WAIT_TYPES.values()
        for model in (wait.opened_event, wait.settled_event)
        if model
    ),
    ApprovalVoted,
    CommandRejected,
    DataErased,
    BudgetWarning,
    BudgetCredited,
    ScheduleChanged,
    ScheduleSkipped,
    PauseConfirmed,
    PauseEnded,
    RunStarted,
    StepFinished,
)
EVENT_MODELS = {model.event_name: model for model in _ALL}


class Event(Tolerant):
    """A CloudEvents 1.0 event."""

    specversion: Literal["1.0"]
    id: str
    """The event's id. It stays the same if the event is delivered again."""
    source: str
    type: str
    subject: str | None = None
    """The run id."""
    time: str
    sequence: str
    """A zero-padded number by which to sort a run's events. It is not consecutive."""
    requestdigest: str | None = None
    """A hash of the request. It tells apart the events of two requests that used one run id."""
    data: Json

    @property
    def name(self) -> str:
        return self.type.removeprefix("runkeel.")
