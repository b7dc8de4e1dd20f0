"""What the store is handed to write: a new run, or a page of a journal with all that it changes.

These are written many at a time. The dialects derive their column lists from the attributes here,
so an attribute has the name of its column unless its comment says otherwise.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, fields
from typing import NamedTuple

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.precedence import Precedence
from runkeel.core.search import SearchEntry
from runkeel.core.status import Status
from runkeel.core.versions import NO_PIN

RunName = tuple[str, str]  # The tenant and the `run_id`.

# Any statement that has to share the transaction of an append.
Write = Callable[[AsyncConnection], Awaitable[object]]


@dataclass(slots=True)
class NewRun:
    """A run to create. One that is claimed as it is created is running, with an owner."""

    tenant: str
    run_id: str
    agent: str
    request_hash: str
    page: str  # The first page of its journal.
    version: int  # The oldest journal version that can read the run.
    created_at: int
    session_id: str | None = None
    data_subject: str | None = None
    requested_by: str | None = None
    batch: str | None = None
    dry_run: bool = False
    agent_version: str | None = None
    pin: str = NO_PIN
    parent: int | None = None
    root: int | None = None
    deadline: int | None = None
    priority: int = 0
    precedence: int = Precedence.NEW
    status: Status = Status.QUEUED
    owner: str | None = None
    epoch: int = 0
    # Its `SearchEntry`.
    preview: str = '""'
    keywords: str = ""

    @property
    def name(self) -> RunName:
        return self.tenant, self.run_id


class QueueName(NamedTuple):
    """Which of a tenant's queues is meant."""

    agent: str
    pin: str = NO_PIN


class QueueShare(NamedTuple):
    """How many runs to claim from one queue."""

    tenant: str
    agent: str
    runs: int
    pin: str = NO_PIN


class OutboxEvent(NamedTuple):
    """An event to put in the outbox."""

    run: int  # Not stored: the run whose append must land for the event to be added.
    name: str
    key: str
    reply_to: str | None
    body: str
    created_at: int


class Charge(NamedTuple):
    """What one model call used and cost."""

    at: int
    run: int
    tenant: str
    agent: str
    model: str
    steps: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost: int | None
    estimated: bool
    period: str | None = None  # Of the tenant's budget that paid for it, if one did.
    batch: str | None = None
    agent_version: str | None = None


class Movement(NamedTuple):
    """A change to a tenant's budget: a reservation, or its release with what was really spent.

    Only a reservation gives the `cap`, because only a reservation can be refused.
    """

    tenant: str
    period: str
    reserved: int
    spent: int = 0
    cap: int | None = None
    # Whether it is also refused if the calls in flight would then hold over half of what is left.
    within_half: bool = False
    agent: str | None = None  # With a cap: the agent whose module declared it.


@dataclass(slots=True)
class Changes:
    """What some entries change outside the journal, in the same commit."""

    events: list[OutboxEvent] = field(default_factory=list)
    charges: list[Charge] = field(default_factory=list)
    movements: list[Movement] = field(default_factory=list)
    locks: list[Write] = field(default_factory=list)  # Taken before the run's own row is locked.
    writes: list[Write] = field(default_factory=list)  # Made only if the append lands.

    def __add__(self, later: "Changes") -> "Changes":
        return Changes(
            events=self.events + later.events,
            charges=self.charges + later.charges,
            movements=self.movements + later.movements,
            locks=self.locks + later.locks,
            writes=self.writes + later.writes,
        )


@dataclass(slots=True)
class Append:
    """One page for a run's journal, with its fence and the new values of the run's row."""

    id: int

    # The fence. The append is refused unless the run's row still has these values.
    epoch: int
    position: int
    signals: int | None  # None lets the page through even if a signal is unread.

    page: str
    version: int  # The page's journal version, to which it raises the run's.
    changes: Changes
    steps: int
    cost: int | None
    failed_tool_calls: int = 0
    agent_version: str | None = None
    pin: str = NO_PIN
    progress: bool = False  # Not stored: it clears the run's count of crashes, and `alone`.
    status: Status = Status.RUNNING
    waiting_on: str | None = None
    wake_at: int | None = None  # Ignored for a run that stays running, whose lease it would end.
    finished_at: int | None = None
    code: str | None = None


NEW_RUN_COLUMNS = tuple(
    each.name for each in fields(NewRun) if each.name not in ("page", *SearchEntry._fields)
)
EVENT_COLUMNS = tuple(name for name in OutboxEvent._fields if name != "run")
# The columns of the run's row to which an append gives its own value, whatever they held.
APPEND_COLUMNS = (
    "steps",
    "cost",
    "failed_tool_calls",
    "agent_version",
    "pin",
    "status",
    "waiting_on",
    "finished_at",
    "code",
)


def values_of(write: object, columns: tuple[str, ...]) -> dict[str, object]:
    """Return some attributes of a write, as the parameters of a statement."""
    return {column: getattr(write, column) for column in columns}
