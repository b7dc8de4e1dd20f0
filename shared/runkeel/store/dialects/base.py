"""What the store needs from a database: a `Connector` and a `Dialect`."""

from collections.abc import Collection, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from sqlalchemy import URL, ColumnElement, Select, Table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

from runkeel.core.entries import JOURNAL_VERSION
from runkeel.store.clock import Clock
from runkeel.store.moves import CLAIM
from runkeel.store.rows import ClaimedRun, OutboxRow, QueuedRun
from runkeel.store.writes import Append, NewRun, QueueName, QueueShare, RunName

Upsert = postgresql.Insert | sqlite.Insert

OUTBOX_BATCH = 128  # The most events that a relay takes at once.
IS_CLAIMABLE = f"status = '{CLAIM.source}' AND version <= {JOURNAL_VERSION}"
QUEUE_ORDER = "priority DESC, precedence DESC, id"  # As in the index `runkeel_runs_queue`.


@dataclass(frozen=True, slots=True)
class ConnectorOptions:
    """How a connector sizes its pool and how long it lets things take."""

    size: int
    stall_seconds: float  # How long a transaction may sit idle before the server ends it.
    statement_seconds: float
    clock: Clock
    needs_primary: bool  # Whether a read-only server is of no use, even for want of another.
    purpose: str  # Added to the name under which the server lists the connections.


class Remark(NamedTuple):
    """One thing that `runkeel doctor` has to say about the database."""

    level: Literal["ok", "warning", "problem"]
    text: str


class Appended(NamedTuple):
    """What came of some appends."""

    landed: set[int]  # The runs whose fence held.
    event_ids: Sequence[int]  # The outbox's ids for those runs' events, in the order given.


class Connector(Protocol):
    """A pool of connections to one database, and the ways to begin a transaction on it."""

    url: URL
    engine: AsyncEngine
    address: str  # For messages: it has no credentials.
    is_local_file: bool
    notices: Sequence[str]  # Where an option of the URL is met in another way than it says.

    @property
    def behind_pooler(self) -> bool:
        """Whether a connection was found to go through PgBouncer or the like."""

    async def close(self) -> None:
        """Close the connections that are not lent."""

    def exists(self) -> bool:
        """Return False only for a file that nobody has created yet."""

    async def prepare(self) -> None:
        """Create and open the file, if the database is one, so that a migration can begin."""

    async def set_clock(self) -> None:
        """Bring the clock into line with the database's own, if it has one."""

    def write(self) -> AbstractAsyncContextManager[AsyncConnection]:
        """Lend a connection for one call of the store that must be atomic, as cheaply as can be."""

    def transaction(self, may_idle: float) -> AbstractAsyncContextManager[AsyncConnection]:
        """Lend a connection in a transaction, which is committed unless the block raises."""

    async def begin_snapshot(self, connection: AsyncConnection) -> None:
        """Make the connection's queries see no commit that comes after the first of them."""

    async def limit_idle(self, connection: AsyncConnection, may_idle: float) -> None:
        """Have the transaction ended if it sits idle for `may_idle` seconds more than usual."""

    async def end_stalled_transactions(self) -> int:
        """End the transactions that have outstayed that limit unnoticed. Return how many."""

    async def empty_log(self) -> bool:
        """Drop old pages from a write-ahead log that is ours. Return False if one is in use."""

    async def inspect_server(
        self, connection: AsyncConnection, connections_per_worker: int
    ) -> list[Remark]:
        """Say what the database is, and whatever would stop it keeping what it commits."""

    async def missing_privilege(self, connection: AsyncConnection) -> str | None:
        """Return a right to runkeel's tables that the user lacks, such as "INSERT on ..."."""


class Dialect(Protocol):
    """The statements that each database needs in a form of its own. It has no state."""

    can_host_broker: bool  # Whether embedded mode can keep its messages in this database.

    def upsert(self, table: Table) -> Upsert:
        """Return an INSERT that can be given an `ON CONFLICT` clause."""

    def among(self, column: ColumnElement[int], ids: Collection[int]) -> ColumnElement[bool]:
        """Return `column IN ids`."""

    def one_of(self, column: ColumnElement[int], chosen: Select[Any]) -> ColumnElement[bool]:
        """Return a condition that locks the chosen rows, and skips those locked by others."""

    def contains_bytes(self, column: ColumnElement[bytes], part: bytes) -> ColumnElement[bool]:
        """Return the condition that a binary column has `part` somewhere in it."""

    def contains_keywords(
        self, column: ColumnElement[Any], keywords: Collection[int]
    ) -> ColumnElement[bool]:
        """Return the condition that a search entry's keywords include all of these."""

    async def plan_for_values(self, connection: AsyncConnection) -> None:
        """Have each later query of the transaction planned for its own parameters' values."""

    async def lock_for_migration(self, connection: AsyncConnection) -> None:
        """Keep other migrations out until the transaction ends."""

    async def lock_tenants(self, connection: AsyncConnection, tenants: Collection[str]) -> None:
        """Keep out others who ask for any of these tenants' locks, until the transaction ends."""

    async def queue_fronts(
        self,
        connection: AsyncConnection,
        tenants: Collection[str],
        names: Collection[QueueName],
        depth: int,
    ) -> list[QueuedRun]:
        """Do what `queues.fronts` describes."""

    async def claim_queued(
        self, connection: AsyncConnection, worker: str, lease: int, shares: Sequence[QueueShare]
    ) -> list[ClaimedRun]:
        """Do what `queues.claim` describes."""

    async def lock_tool(self, connection: AsyncConnection, tool: str) -> None:
        """Keep out others who ask for this tool's lock, until the transaction ends."""

    async def create_runs(
        self, connection: AsyncConnection, new_runs: Sequence[NewRun], lease: int
    ) -> dict[RunName, int]:
        """Do what `runs.create` describes."""

    async def append(
        self, connection: AsyncConnection, appends: Sequence[Append], event_lease: int
    ) -> Appended:
        """Do what `journal.append` describes."""

    async def take_events(self, connection: AsyncConnection, lease: int) -> list[OutboxRow]:
        """Do what `outbox.take` describes, in any order."""

    async def remove_events(self, connection: AsyncConnection, ids: Collection[int]) -> None:
        """Delete events from the outbox."""
