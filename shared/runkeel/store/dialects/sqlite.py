"""SQLite's statements.

Every write is in a transaction that holds the file's only write lock. What it reads therefore stays
true until it commits, and it needs no lock on a row, a tenant or the schema.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import fields
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Select,
    Table,
    and_,
    bindparam,
    case,
    delete,
    func,
    insert,
    select,
    update,
)
from sqlalchemy.dialects import sqlite
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlalchemy.ext.compiler import compiles

from runkeel.core.status import Status
from runkeel.store.clock import NOW, DatabaseNow
from runkeel.store.dialects.base import (
    IS_CLAIMABLE,
    OUTBOX_BATCH,
    QUEUE_ORDER,
    Appended,
    Dialect,
    Upsert,
)
from runkeel.store.moves import APPEND_SOURCE, CLAIM
from runkeel.store.rows import ClaimedRun, OutboxRow, QueuedRun, RunRow, columns_of, fetch_all
from runkeel.store.tables import charges, journal, outbox, runs, search_entries
from runkeel.store.writes import (
    APPEND_COLUMNS,
    EVENT_COLUMNS,
    NEW_RUN_COLUMNS,
    Append,
    NewRun,
    QueueName,
    QueueShare,
    RunName,
    values_of,
)

NOW_FUNCTION = "runkeel_now"  # The connector gives each connection a function of this name.


@compiles(DatabaseNow, "sqlite")
def _compile_now(element: DatabaseNow, compiler: Any, **options: Any) -> str:
    return f"{NOW_FUNCTION}()"


_SELECT_RUNS = select(*columns_of(RunRow, runs))
_ADD_EVENT = (
    insert(outbox)
    .values(due_at=case((bindparam("lease") > 0, NOW + bindparam("lease")), else_=0))
    .returning(outbox.c.id)
)
_DUE_EVENTS = (
    select(outbox.c.id).where(outbox.c.due_at <= NOW).order_by(outbox.c.id).limit(OUTBOX_BATCH)
)
_TAKE_EVENTS = (
    update(outbox)
    .where(outbox.c.id.in_(_DUE_EVENTS))
    .values(due_at=NOW + bindparam("lease"))
    .returning(*columns_of(OutboxRow, outbox))
)


# A CROSS JOIN fixes the order of the loops, so the runs are found from the names.
_FRONTS = f"""
SELECT {", ".join(f"run.{field.name}" for field in fields(QueuedRun))}
FROM json_each(?) tenants CROSS JOIN json_each(?) queues CROSS JOIN runkeel_runs run
WHERE run.id IN (
    SELECT id FROM runkeel_runs
    WHERE {IS_CLAIMABLE} AND tenant = tenants.value
        AND agent = json_extract(queues.value, '$[0]') AND pin = json_extract(queues.value, '$[1]')
    ORDER BY {QUEUE_ORDER} LIMIT ?
)
"""

_CLAIM = f"""
UPDATE runkeel_runs SET status = '{CLAIM.target}', owner = ?, epoch = epoch + 1,
    wake_at = {NOW_FUNCTION}() + ?, alone = false
WHERE id IN (
    SELECT id FROM runkeel_runs WHERE {IS_CLAIMABLE} AND tenant = ? AND agent = ? AND pin = ?
    ORDER BY {QUEUE_ORDER} LIMIT ?
)
RETURNING id, epoch, position, signals, crashes, tenant, run_id, agent, pin,
    {NOW_FUNCTION}() AS now
"""


class SqliteDialect(Dialect):
    """The dialect of a file that has one writer at a time."""

    can_host_broker = True

    def upsert(self, table: Table) -> Upsert:
        return sqlite.insert(table)

    def among(self, column: ColumnElement[int], ids: Collection[int]) -> ColumnElement[bool]:
        return column.in_(ids)

    def one_of(self, column: ColumnElement[int], chosen: Select[Any]) -> ColumnElement[bool]:
        return column.in_(chosen)

    def contains_bytes(self, column: ColumnElement[bytes], part: bytes) -> ColumnElement[bool]:
        return func.instr(column, part) > 0

    def contains_keywords(
        self, column: ColumnElement[Any], keywords: Collection[int]
    ) -> ColumnElement[bool]:
        # They are stored as text, with a space on both sides of each.
        return and_(*(func.instr(column, f" {keyword} ") > 0 for keyword in keywords))

    async def plan_for_values(self, connection: AsyncConnection) -> None:
        """Do nothing: SQLite's plans do not depend on the values."""

    async def lock_for_migration(self, connection: AsyncConnection) -> None:
        """Do nothing: the transaction already keeps every other writer out."""

    async def lock_tenants(self, connection: AsyncConnection, tenants: Collection[str]) -> None:
        """Do nothing: the transaction already keeps every other writer out."""

    async def lock_tool(self, connection: AsyncConnection, tool: str) -> None:
        """Do nothing: the transaction already keeps every other writer out."""

    async def queue_fronts(
        self,
        connection: AsyncConnection,
        tenants: Collection[str],
        names: Collection[QueueName],
        depth: int,
    ) -> list[QueuedRun]:
        parameters = json.dumps(list(tenants)), json.dumps(list(names)), depth
        rows = await connection.exec_driver_sql(_FRONTS, parameters)
        return [QueuedRun(**row._asdict()) for row in rows]

    async def claim_queued(
        self, connection: AsyncConnection, worker: str, lease: int, shares: Sequence[QueueShare]
    ) -> list[ClaimedRun]:
        claimed: list[ClaimedRun] = []
        for share in shares:
            parameters = worker, lease, share.tenant, share.agent, share.pin, share.runs
            rows = await connection.exec_driver_sql(_CLAIM, parameters)
            claimed += (ClaimedRun(**row._asdict()) for row in rows)
        return claimed

    async def create_runs(
        self, connection: AsyncConnection, new_runs: Sequence[NewRun], lease: int
    ) -> dict[RunName, int]:
        statement = self.upsert(runs).on_conflict_do_nothing()
        rows = await connection.execute(
            statement.returning(runs.c.id, runs.c.tenant, runs.c.run_id),
            [_new_row(new, lease) for new in new_runs],
        )
        created = {(row.tenant, row.run_id): row.id for row in rows}
        first_pages = [
            {"run": created[new.name], "position": 0, "epoch": 0, "page": new.page}
            for new in new_runs
            if new.name in created
        ]
        entries = [
            {"run": created[new.name], "preview": new.preview, "keywords": f" {new.keywords} "}
            for new in new_runs
            if new.name in created
        ]
        await _insert_all(connection, journal, first_pages)
        await _insert_all(connection, search_entries, entries)
        return created

    async def append(
        self, connection: AsyncConnection, appends: Sequence[Append], event_lease: int
    ) -> Appended:
        query = _SELECT_RUNS.where(runs.c.id.in_([append.id for append in appends]))
        rows = {row.id: row for row in await fetch_all(connection, RunRow, query)}
        landing = [append for append in appends if _fence_holds(append, rows.get(append.id))]
        if not landing:
            return Appended(set(), [])
        await connection.execute(
            update(runs).where(runs.c.id == bindparam("run")),
            [{"run": append.id} | _row_after(append, rows[append.id]) for append in landing],
        )
        pages, new_charges, events = [], [], []
        for append in landing:
            pages.append({"run": append.id} | values_of(append, ("position", "epoch", "page")))
            new_charges += [charge._asdict() for charge in append.changes.charges]
            events += [values_of(event, EVENT_COLUMNS) for event in append.changes.events]
        await _insert_all(connection, journal, pages)
        await _insert_all(connection, charges, new_charges)
        event_ids = [
            (await connection.execute(_ADD_EVENT, event | {"lease": event_lease})).scalar_one()
            for event in events
        ]
        return Appended({append.id for append in landing}, event_ids)

    async def take_events(self, connection: AsyncConnection, lease: int) -> list[OutboxRow]:
        rows = await connection.execute(_TAKE_EVENTS, {"lease": lease})
        return [OutboxRow(**row._asdict()) for row in rows]

    async def remove_events(self, connection: AsyncConnection, ids: Collection[int]) -> None:
        await connection.execute(delete(outbox).where(outbox.c.id.in_(ids)))


def _new_row(new: NewRun, lease: int) -> dict[str, object]:
    """Return the values of a new run's row."""
    lease_ends_at = new.created_at + lease if new.status == Status.RUNNING else None
    return values_of(new, NEW_RUN_COLUMNS) | {
        "position": 1,
        "wake_at": lease_ends_at,
    }


def _fence_holds(append: Append, row: RunRow | None) -> bool:
    """Return whether the run is still as its owner last saw it."""
    return (
        row is not None
        and row.status == APPEND_SOURCE
        and row.epoch == append.epoch
        and row.position == append.position
        and append.signals in (None, row.signals)
    )


def _row_after(append: Append, row: RunRow) -> dict[str, object]:
    """Return the values that an append gives to the run's row."""
    return values_of(append, APPEND_COLUMNS) | {
        "position": row.position + 1,
        "version": max(row.version, append.version),
        "wake_at": row.wake_at if append.status == Status.RUNNING else append.wake_at,
        "crashes": 0 if append.progress else row.crashes,
        "alone": row.alone and not append.progress,
    }


async def _insert_all(
    connection: AsyncConnection, table: Table, rows: Sequence[dict[str, Any]]
) -> None:
    if rows:  # Given no rows, SQLAlchemy would insert one of defaults.
        await connection.execute(insert(table), rows)
