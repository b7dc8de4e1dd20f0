"""The log of one history, which is all that the judge reads.

The tools, the model and the caller write it in the order in which things happen. Events are the
exception: they are written when the worker has come to rest, so later than what they tell of.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from tests.promises.designs import Design, TenantDesign

Json = dict[str, Any]


class CallName(NamedTuple):
    """What tells one call from all others. A job is a request, with its children and retries."""

    job: str
    tool: str
    invoice: str

    def __repr__(self) -> str:
        return "/".join(self)


@dataclass(frozen=True)
class Deployed:
    """A new worker has started."""

    design: Design
    tenant: TenantDesign


@dataclass(frozen=True)
class Sent:
    """A worker has taken a command. It may have rejected it, which an event then says."""

    command: str
    fields: Json


@dataclass(frozen=True)
class Heard:
    """An event or a live message was published."""

    event: str
    id: str
    data: Json


@dataclass(frozen=True)
class Rested:
    """The caller has waited for the worker to go as far as it can, or has run out of patience."""

    now: datetime
    in_time: bool | None = True  # None if it was given too little time to tell.


@dataclass(frozen=True)
class TimePassed:
    """The clock was moved on."""

    duration: timedelta


@dataclass(frozen=True)
class Rescheduled:
    """The history's schedule was declared, removed, paused or resumed."""

    now: datetime
    is_ticking: bool


@dataclass(frozen=True)
class Paused:
    """A pause has been confirmed. With no agent and no tool, it is of the whole tenant."""

    pause_id: str
    agent: str | None = None
    tool: str | None = None


@dataclass(frozen=True)
class Resumed:
    """The end of a pause is about to be sent."""

    pause_id: str


@dataclass(frozen=True)
class Billed:
    """The provider has charged for a model call. `task` is the job's name, or that of a child."""

    job: str
    task: str
    step: int
    cost_usd: Decimal


@dataclass(frozen=True)
class Wrote:
    """The model has begun to stream a reply with this text, which no other reply has."""

    task: str
    text: str


@dataclass(frozen=True)
class Saw:
    """The model was asked about a job, and shown the inputs of these, its own among them."""

    job: str
    jobs: tuple[str, ...]
    has_gaps: bool = False  # It was told that some were left out.
    version: str | None = None  # Of the agent whose instructions it was given.


@dataclass(frozen=True)
class Interrupted:
    """A worker has committed a new request that interrupts its session at once."""

    by: str


@dataclass(frozen=True)
class Refused:
    """The provider has answered a model call with an error, which costs nothing."""

    task: str


@dataclass(frozen=True)
class WasDown:
    """The provider has failed a model call as it does in an outage. A lost call is billed too."""

    job: str
    is_lost: bool


@dataclass(frozen=True)
class Asked:
    """The model has asked for a call. It asks again if its reply is lost."""

    call: CallName
    amount: Decimal
    options: Json | None


@dataclass(frozen=True)
class Began:
    """A tool's body has started. `options` has only the fields that were set."""

    call: CallName
    child: str | None  # The id of the run, if that is a child.
    idempotency_key: str
    amount: Decimal
    options: Json | None


@dataclass(frozen=True)
class Acted:
    """A call has changed the world."""

    call: CallName


@dataclass(frozen=True)
class Ended:
    """A tool's body is over."""

    call: CallName
    how: Literal["returned", "declined", "fatal", "raised"]


@dataclass(frozen=True)
class JobStarted:
    """A tool has handed a job to the target, which can now send its `complete`."""

    call: CallName
    idempotency_key: str
    was_declined: bool


@dataclass(frozen=True)
class FellAsleep:
    """A tool has returned `Sleep`."""

    call: CallName
    child: str | None


@dataclass(frozen=True)
class Tried:
    """A what-if of a run, with all that happened during it. No other rule is to see that."""

    run_id: str
    log: tuple["Record", ...]


Record = (
    Deployed
    | Sent
    | Heard
    | Rested
    | TimePassed
    | Rescheduled
    | Paused
    | Resumed
    | Billed
    | Wrote
    | Saw
    | Interrupted
    | Refused
    | WasDown
    | Asked
    | Began
    | Acted
    | Ended
    | JobStarted
    | FellAsleep
    | Tried
)


def job_of(run_id: str) -> str:
    """Return the job of a root run. The retries of `job1` are `job1-2`, `job1-3` and so on."""
    return run_id.partition("-")[0]
