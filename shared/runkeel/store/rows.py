"""What the store reads, as typed values.

Each attribute has the name of its column, and `tables` says more about them. Times are microseconds
since 1970, and money is nano-dollars.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Executable, Table
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import VoteCast, WaitSettled, entry_from_json
from runkeel.core.jsontext import Json, digest
from runkeel.core.status import Status
from runkeel.core.typed_json import from_json
from runkeel.core.versions import NO_PIN
from runkeel.core.waits import Wait, read_wait

NO_RUN = 0  # The `run` of a business key that no call holds.

RowType = TypeVar("RowType")


@dataclass(frozen=True, slots=True)
class RunRow:
    """A run's row: its name, where it stands, and its totals. The content is in its journal."""

    id: int
    tenant: str
    run_id: str
    agent: str
    request_hash: str
    version: int
    status: Status
    waiting_on: str | None
    wake_at: int | None
    owner: str | None
    epoch: int
    position: int
    signals: int
    crashes: int
    alone: bool
    cancelled: bool
    erased: bool
    session_id: str | None
    data_subject: str | None
    requested_by: str | None
    parent: int | None
    root: int | None
    retried_as: str | None
    retry_of: str | None
    inherited_cost: int | None
    created_at: int
    finished_at: int | None
    code: str | None
    steps: int
    cost: int | None
    failed_tool_calls: int
    batch: str | None
    turn: int | None
    messages_end: int | None
    agent_version: str | None
    pin: str
    what_if_of: str | None
    dry_run: bool


@dataclass(frozen=True, slots=True)
class ClaimedRun:
    """A run that a worker has just claimed, with what the worker needs to hold its lease."""

    id: int
    epoch: int
    position: int
    signals: int
    crashes: int
    tenant: str
    run_id: str
    agent: str
    pin: str
    now: int  # The database's time at the claim.


@dataclass(frozen=True, slots=True)
class QueueHead:
    """The first queued run of one tenant, agent and pin, which stands for all of their queue."""

    tenant: str
    agent: str
    pin: str
    created_at: int


@dataclass(frozen=True, slots=True)
class QueuedRun:
    """A run near the front of its queue, with all that decides its place."""

    id: int
    tenant: str
    agent: str
    priority: int
    precedence: int
    pin: str = NO_PIN


@dataclass(frozen=True, slots=True)
class WaitRow:
    """An approval, a question or an unknown outcome. It is open while it has no verdict."""

    id: str
    run: int
    tenant: str
    run_id: str  # Of the root run, which is the one that callers know.
    agent: str
    call: str
    topic: str
    tool: str
    fingerprint: str | None
    details: str  # JSON text. Under "votes" it gains each `VoteCast` entry.
    asked_at: int
    expires_at: int | None
    verdict: str | None = None
    settled: str | None = None  # The `WaitSettled` entry, as JSON text.

    @property
    def subject(self) -> Wait:
        """What is waited for."""
        return read_wait(self.topic, json.loads(self.details))

    @property
    def settlement(self) -> WaitSettled | None:
        return settlement_in(self.settled)

    @property
    def votes(self) -> list[VoteCast]:
        return votes_in(json.loads(self.details))

    @property
    def arguments_hash(self) -> str | None:
        """The hash of the arguments that the wait showed, which a signature is bound to."""
        return shown_hash(json.loads(self.details))


def settlement_in(stored: str | None) -> WaitSettled | None:
    """Return the entry in a wait's `settled` column, which is empty while the wait is open."""
    settled = entry_from_json(json.loads(stored)) if stored else None
    return settled if isinstance(settled, WaitSettled) else None


def votes_in(details: Json) -> list[VoteCast]:
    """Return the yeses in a wait's details, oldest first. One that ended the wait is not there."""
    return [from_json(VoteCast, vote) for vote in details.get("votes", ())]


def shown_hash(details: Json) -> str | None:
    """Return the hash of the arguments in a wait's details. An erasure leaves only the hash."""
    return digest(details["arguments"]) if "arguments" in details else details.get("arguments_hash")


@dataclass(frozen=True, slots=True)
class KeyRow:
    """A business key, with the call that holds it."""

    tenant: str
    tool: str
    key: str
    arguments_hash: str
    run: int
    call: str
    result: str | None  # JSON text. None while the call is pending or its outcome is unknown.
    failures: int

    @property
    def is_free(self) -> bool:
        """Whether its last call failed for certain, so that another may claim it."""
        return self.run == NO_RUN


@dataclass(frozen=True, slots=True)
class OutboxRow:
    """An event that a relay has taken to publish, or that was stored for it alone."""

    id: int
    name: str
    key: str
    reply_to: str | None
    body: str
    created_at: int


@dataclass(frozen=True, slots=True)
class ErasureRow:
    """The record of one `erase` command."""

    id: int
    identity: str
    by: str | None
    echo: str | None  # JSON text, which `erasures.echo_of` reads. None once it is finished.
    counts: str  # JSON text, which `erasures.counts_of` reads.
    asked_at: int
    finished_at: int | None


@dataclass(frozen=True, slots=True)
class RunCount:
    """How many of an agent's runs are queued, or how many are running."""

    agent: str
    number: int
    since: int  # Queued: when the oldest was queued. Running: when the first lease ends.
    urgent_since: int | None  # The same, of those whose priority is above 0.


@dataclass(frozen=True, slots=True)
class WaitingCount:
    """How many of an agent's runs wait for one reason."""

    agent: str
    reason: str
    number: int


@dataclass(frozen=True, slots=True)
class OpenWaitCount:
    """How many of an agent's approvals, questions or unknown outcomes wait for a person."""

    agent: str
    topic: str
    number: int
    since: int  # When the oldest was asked.


@dataclass(frozen=True, slots=True)
class OutboxCount:
    """How many events the broker has not confirmed."""

    number: int
    since: int | None  # When the oldest was committed.


@dataclass(frozen=True, slots=True)
class BudgetCount:
    """How the tenants' budgets for one period stand."""

    period: str
    number: int
    warned: int  # How many of them have reached the share at which a warning is sent.
    used: float  # The largest share that any tenant has spent.


def columns_of(row_type: type[Any], table: Table) -> list[ColumnElement[Any]]:
    """Return the table's columns that a row type has attributes for, under those names."""
    return [table.c[field.name].label(field.name) for field in fields(row_type)]


async def fetch_all(
    connection: AsyncConnection, row_type: Callable[..., RowType], statement: Executable
) -> list[RowType]:
    """Execute a statement whose columns are the attributes of `row_type`, and return its rows."""
    return [row_type(**row._asdict()) for row in await connection.execute(statement)]


async def fetch_first(
    connection: AsyncConnection, row_type: Callable[..., RowType], statement: Executable
) -> RowType | None:
    """Execute a statement as `fetch_all` does, and return its first row if it has one."""
    rows = await fetch_all(connection, row_type, statement)
    return rows[0] if rows else None
