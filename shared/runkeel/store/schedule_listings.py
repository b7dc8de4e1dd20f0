"""Schedules as people and monitors are shown them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from sqlalchemy import case, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.schedules import ScheduleKey, tick_time
from runkeel.core.times import SECOND, optional_timestamp, timestamp
from runkeel.store import schedules, tables
from runkeel.store.clock import NOW
from runkeel.store.listings import Tenants, among_tenants
from runkeel.store.reportable import Reportable
from runkeel.store.rows import columns_of, fetch_all
from runkeel.store.schedules import Record, ScheduleRow

# A schedule is `late` once its next tick has been due for this long.
LATE_SECONDS = 60

State = Literal["active", "paused", "late", "skipping", "refused", "removed"]
STATES_IN_USE: Sequence[State] = [state for state in get_args(State) if state != "removed"]

_schedules = tables.schedules.c
_IS_DECLARED = _schedules.definition.is_not(None)
_STATE = case(
    (~_IS_DECLARED, "removed"),
    (_schedules.paused, "paused"),
    (_schedules.next_at < NOW - LATE_SECONDS * SECOND, "late"),
    (_schedules.last_outcome == "refused", "refused"),
    (_schedules.last_outcome != "started", "skipping"),
    else_="active",
).label("state")


@dataclass(frozen=True, kw_only=True)
class ScheduleSummary(Reportable):
    """A schedule, with its next tick and what became of its last. Times are RFC 3339, in UTC."""

    name: str
    tenant: str
    agent: str
    state: State
    cron: str | None
    timezone: str | None
    every_seconds: float | None
    next_tick: str | None
    last_tick: str | None
    last_outcome: str | None
    last_run_id: str | None
    last_run_status: str | None


@dataclass(frozen=True, kw_only=True)
class RecordSummary(Reportable):
    """A change to a schedule, or the ticks from `at` to `until` that started no run."""

    at: str
    until: str | None
    kind: str
    by: str | None
    reason: str | None
    run_id: str | None


@dataclass(frozen=True, slots=True)
class ScheduleCount:
    """How many of an agent's schedules are in one state, and the earliest of their next ticks."""

    agent: str
    state: State
    number: int
    next_at: int | None


async def summaries(
    connection: AsyncConnection, tenants: Tenants, *, name: str | None = None
) -> list[ScheduleSummary]:
    """Return the tenants' schedules. One that was removed is returned only if asked for by name."""
    runs = tables.runs.c
    is_last_run = (runs.run_id == _schedules.last_run_id) & (runs.tenant == _schedules.tenant)
    query = (
        select(*columns_of(ScheduleRow, tables.schedules), _STATE, runs.status)
        .select_from(tables.schedules.outerjoin(tables.runs, is_last_run))
        .where(among_tenants(_schedules.tenant, tenants))
        .where(_IS_DECLARED if name is None else _schedules.name == name)
        .order_by(_schedules.tenant, _schedules.name)
    )
    found = []
    for row in await connection.execute(query):
        columns = row._asdict()
        state, status = columns.pop("state"), columns.pop("status")
        found.append(_summary(ScheduleRow(**columns), state, status and str(status)))
    return found


def _summary(row: ScheduleRow, state: State, last_run_status: str | None) -> ScheduleSummary:
    timing = None if row.is_removed else row.read_definition().timing
    return ScheduleSummary(
        name=row.name,
        tenant=row.tenant,
        agent=row.agent,
        state=state,
        cron=timing.cron if timing else None,
        timezone=timing.timezone if timing and timing.cron else None,
        every_seconds=timing.every / SECOND if timing and timing.every else None,
        next_tick=None if row.next_at is None else tick_time(row.next_at),
        last_tick=None if row.last_tick is None else tick_time(row.last_tick),
        last_outcome=row.last_outcome,
        last_run_id=row.last_run_id,
        last_run_status=last_run_status,
    )


async def history(
    connection: AsyncConnection, key: ScheduleKey, limit: int | None = None
) -> list[RecordSummary]:
    """Return the last entries of a schedule's record, oldest first."""
    return list(map(_record_summary, await schedules.latest_records(connection, key, limit)))


def _record_summary(entry: Record) -> RecordSummary:
    return RecordSummary(
        at=timestamp(entry.at),
        until=optional_timestamp(entry.until),
        kind=entry.kind,
        by=entry.by,
        reason=entry.reason,
        run_id=entry.run_id,
    )


async def counts(connection: AsyncConnection) -> list[ScheduleCount]:
    """Count the schedules of all tenants by agent and state."""
    each = select(_schedules.agent, _STATE, _schedules.next_at).where(_IS_DECLARED).subquery()
    query = select(
        each.c.agent,
        each.c.state,
        func.count().label("number"),
        func.min(each.c.next_at).label("next_at"),
    )
    return await fetch_all(connection, ScheduleCount, query.group_by(each.c.agent, each.c.state))
