"""Pauses as people and monitors are shown them."""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.pauses import ALL_TENANTS, Target
from runkeel.core.times import optional_timestamp, timestamp
from runkeel.store import agents, pauses, tables
from runkeel.store.listings import Tenants, among_tenants, count_waiting
from runkeel.store.pauses import PauseRow
from runkeel.store.reportable import Reportable
from runkeel.store.rows import RunRow, fetch_all, fetch_first

_pauses = tables.pauses.c


@dataclass(frozen=True, kw_only=True)
class PauseSummary(Reportable):
    """A pause, with who began and ended it. Times are RFC 3339, in UTC."""

    pause_id: str
    tenant: str
    agent: str | None
    agent_version: str | None
    tool: str | None
    by: str
    reason: str | None
    paused_at: str
    confirmed_at: str | None
    resumed_at: str | None
    resumed_by: str | None
    resume_reason: str | None

    @property
    def target(self) -> Target:
        return Target(self.tenant, self.agent, self.agent_version, self.tool)


@dataclass(frozen=True, kw_only=True)
class PauseWithRuns(PauseSummary):
    """A pause, with the number of runs that wait for it, of the tenants that were listed."""

    waiting_runs: int


_Listed = TypeVar("_Listed", bound=PauseSummary)


class PauseCount(NamedTuple):
    """How many pauses are in force, and when the oldest began."""

    number: int
    since: int | None


async def in_force(connection: AsyncConnection, tenants: Tenants) -> list[PauseSummary]:
    """Return the pauses that hold for these tenants, newest first."""
    return [_summary(row) for row in await _read(connection, tenants, resumed=False)]


async def with_waiting_runs(connection: AsyncConnection, tenants: Tenants) -> list[PauseWithRuns]:
    """Return the pauses that hold for these tenants, each with the number of its waiting runs."""
    rows = await _read(connection, tenants, resumed=False)
    waiting = await count_waiting(connection, tenants, [pauses.line_of(row.id) for row in rows])
    return [
        PauseWithRuns(**vars(_summary(row)), waiting_runs=waiting.get(pauses.line_of(row.id), 0))
        for row in rows
    ]


async def history(
    connection: AsyncConnection, tenants: Tenants, limit: int | None
) -> list[PauseSummary]:
    """Return the pauses that held for these tenants and have been resumed, newest first."""
    return [_summary(row) for row in await _read(connection, tenants, resumed=True, limit=limit)]


async def as_seen_by(
    connection: AsyncConnection, tenants: Tenants, listed: list[_Listed]
) -> list[_Listed]:
    """Return what a user of these tenants may know of some pauses.

    A pause over all tenants may be about somebody else's agent, tool or incident. They see it if it
    covers everything or an agent that they use, or while it holds up a run of theirs. They never
    see its reasons.
    """
    if tenants is None or all(each.tenant != ALL_TENANTS for each in listed):
        return listed
    their_agents = await agents.of_tenants(connection, tenants)
    awaited = {
        each.pause_id
        for each in await with_waiting_runs(connection, tenants)
        if each.tenant == ALL_TENANTS and each.waiting_runs
    }
    seen = []
    for pause in listed:
        covers_everything = not (pause.agent or pause.tool)
        if pause.tenant != ALL_TENANTS:
            seen.append(pause)
        elif covers_everything or pause.agent in their_agents or pause.pause_id in awaited:
            seen.append(replace(pause, reason=None, resume_reason=None))
    return seen


async def awaited_by(connection: AsyncConnection, run: RunRow) -> PauseSummary | None:
    """Return the pause that a run waits for, if it waits for one."""
    row = pauses.row_in(run.waiting_on)
    if row is None:
        return None
    pause = await fetch_first(connection, PauseRow, pauses.SELECT.where(_pauses.id == row))
    return _summary(pause) if pause else None


async def count(connection: AsyncConnection) -> PauseCount:
    query = select(func.count(), func.min(_pauses.paused_at)).where(pauses.IS_IN_FORCE)
    return PauseCount(*(await connection.execute(query)).one())


async def _read(
    connection: AsyncConnection, tenants: Tenants, *, resumed: bool, limit: int | None = None
) -> list[PauseRow]:
    concerns_them = among_tenants(_pauses.tenant, tenants) | (_pauses.tenant == ALL_TENANTS)
    state = ~pauses.IS_IN_FORCE if resumed else pauses.IS_IN_FORCE
    query = pauses.SELECT.where(concerns_them, state).order_by(_pauses.id.desc()).limit(limit)
    return await fetch_all(connection, PauseRow, query)


def _summary(row: PauseRow) -> PauseSummary:
    return PauseSummary(
        pause_id=row.pause_id,
        tenant=row.tenant,
        agent=row.agent,
        agent_version=row.agent_version,
        tool=row.tool,
        by=row.paused_by,
        reason=pauses.reason_in(row.reason),
        paused_at=timestamp(row.paused_at),
        confirmed_at=optional_timestamp(row.confirmed_at),
        resumed_at=optional_timestamp(row.resumed_at),
        resumed_by=row.resumed_by,
        resume_reason=pauses.reason_in(row.resume_reason),
    )
