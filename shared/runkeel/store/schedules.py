"""Schedules' rows, and the record of what was done to each.

A row holds its schedule's next tick. Whoever acts on that tick locks the row, and moves it on in
the same commit. So no two workers take one tick, and nothing that later happens to its run, such as
an erasure, can bring it back.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from sqlalchemy import ColumnElement, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import dumps
from runkeel.core.schedules import ScheduleDefinition, ScheduleKey, TickOutcome
from runkeel.core.typed_json import from_json, to_json
from runkeel.store import runs
from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
from runkeel.store.rows import RunRow, columns_of, fetch_all, fetch_first
from runkeel.store.tables import schedule_records, schedules

Change = Literal["added", "changed", "removed", "paused", "resumed", "triggered"]


@dataclass(frozen=True, kw_only=True)
class ScheduleRow:
    """A schedule's row. `tables` says more about the columns."""

    tenant: str
    name: str
    agent: str
    definition: str | None
    fingerprint: str | None
    paused: bool = False
    next_at: int | None
    last_tick: int | None = None
    last_outcome: TickOutcome | None = None
    last_run_id: str | None = None

    @property
    def key(self) -> ScheduleKey:
        return ScheduleKey(self.tenant, self.name)

    @property
    def is_removed(self) -> bool:
        return self.definition is None

    def read_definition(self) -> ScheduleDefinition:
        assert self.definition is not None
        return from_json(ScheduleDefinition, json.loads(self.definition))


@dataclass(frozen=True, slots=True)
class NextTick:
    """A schedule's next tick, with the fingerprint of the definition that is in force."""

    tenant: str
    name: str
    fingerprint: str
    next_at: int


@dataclass(frozen=True, kw_only=True)
class Record:
    """A change to a schedule, or a series of its ticks that started no run for one reason."""

    tenant: str
    name: str
    kind: Change | TickOutcome
    at: int
    until: int | None = None
    identity: str | None = None
    by: str | None = None
    reason: str | None = None
    run_id: str | None = None


_SELECT = select(*columns_of(ScheduleRow, schedules))
_SELECT_RECORDS = select(*columns_of(Record, schedule_records))


def stored_form(definition: ScheduleDefinition) -> str:
    return dumps(to_json(definition))


def _named(key: ScheduleKey) -> ColumnElement[bool]:
    return (schedules.c.tenant == key.tenant) & (schedules.c.name == key.name)


async def upcoming(
    connection: AsyncConnection, agents: Collection[str], within: int
) -> list[NextTick]:
    """Return the ticks of these agents that are due within so many microseconds, oldest first."""
    query = (
        select(*columns_of(NextTick, schedules))
        .where(schedules.c.next_at <= NOW + within, schedules.c.agent.in_(list(agents)))
        .order_by(schedules.c.next_at)
    )
    return await fetch_all(connection, NextTick, query)


async def lock(
    connection: AsyncConnection, key: ScheduleKey, *, skip_locked: bool = False
) -> ScheduleRow | None:
    """Lock a schedule's row until the transaction ends, and return it as it now is."""
    query = _SELECT.where(_named(key)).with_for_update(skip_locked=skip_locked)
    return await fetch_first(connection, ScheduleRow, query)


async def of_agents(connection: AsyncConnection, agents: Collection[str]) -> list[ScheduleRow]:
    """Return the schedules of these agents, but for those that were removed."""
    query = _SELECT.where(schedules.c.agent.in_(list(agents)), schedules.c.definition.is_not(None))
    return await fetch_all(connection, ScheduleRow, query.order_by(*schedules.primary_key))


async def agents_by_key(connection: AsyncConnection) -> dict[ScheduleKey, str]:
    """Return the agent of every schedule that has not been removed."""
    columns = schedules.c
    query = select(columns.tenant, columns.name, columns.agent)
    rows = await connection.execute(query.where(columns.definition.is_not(None)))
    return {ScheduleKey(row.tenant, row.name): row.agent for row in rows}


async def create(connection: AsyncConnection, row: ScheduleRow) -> bool:
    """Add a schedule. Return False if another worker has just added one of its name."""
    statement = upsert(connection, schedules).values(vars(row)).on_conflict_do_nothing()
    return await connection.scalar(statement.returning(schedules.c.name)) is not None


async def save(connection: AsyncConnection, row: ScheduleRow) -> None:
    """Store the new values of a row that this transaction has locked."""
    await connection.execute(update(schedules).where(_named(row.key)).values(vars(row)))


async def open_run(connection: AsyncConnection, row: ScheduleRow) -> RunRow | None:
    """Return the schedule's last run, or the retry that continues it, if that has not ended."""
    run_id = row.last_run_id
    while run_id and (run := await runs.find(connection, row.tenant, run_id)):
        if run.finished_at is None:
            return run
        run_id = run.retried_as
    return None


async def record(connection: AsyncConnection, entry: Record) -> None:
    """Add to the record of a schedule that this transaction has locked."""
    await connection.execute(insert(schedule_records).values(vars(_encoded(entry))))


async def find_record(connection: AsyncConnection, identity: str) -> Record | None:
    query = _SELECT_RECORDS.where(schedule_records.c.identity == identity)
    entry = await fetch_first(connection, Record, query)
    return _decoded(entry) if entry else None


async def extend_or_record(connection: AsyncConnection, entry: Record) -> None:
    """Record ticks that started no run, as part of the latest entry if that says the same.

    A schedule that skips every second for a day then has one entry, and not 86,400.
    """
    records = schedule_records.c
    latest = select(func.max(records.id)).where(
        records.tenant == entry.tenant, records.name == entry.name
    )
    extended = await connection.execute(
        update(schedule_records)
        .where(records.id == latest.scalar_subquery(), records.kind == entry.kind)
        .values(until=entry.until, reason=_encoded(entry).reason, run_id=entry.run_id)
    )
    if not extended.rowcount:
        await record(connection, entry)


async def latest_records(
    connection: AsyncConnection, key: ScheduleKey, limit: int | None
) -> Sequence[Record]:
    """Return the last entries of a schedule's record, oldest first."""
    records = schedule_records.c
    query = (
        _SELECT_RECORDS.where(records.tenant == key.tenant, records.name == key.name)
        .order_by(records.id.desc())
        .limit(limit)
    )
    return [_decoded(entry) for entry in reversed(await fetch_all(connection, Record, query))]


def _encoded(entry: Record) -> Record:
    """Return an entry with its reason as JSON text, since a column cannot hold every character."""
    return entry if entry.reason is None else replace(entry, reason=dumps(entry.reason))


def _decoded(entry: Record) -> Record:
    return entry if entry.reason is None else replace(entry, reason=json.loads(entry.reason))
