"""Figures that compare the versions of each agent."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Row, func, select, union_all
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import CANCELLING_CODES
from runkeel.core.status import Status
from runkeel.core.versions import NO_PIN, parts_of
from runkeel.core.waits import ApprovalWait
from runkeel.store import tables
from runkeel.store.leases import IS_LEASED
from runkeel.store.listings import Tenants, among_tenants, between
from runkeel.store.moves import has_status
from runkeel.store.reportable import Reportable, usd

_runs = tables.runs.c
_waits = tables.waits.c

_CODES_OF_RUNS_THAT_NEED_NOT_BEGIN = (*CANCELLING_CODES, "deadline", "session_busy")

_Key = tuple[str, str | None]  # An agent, and one of its versions.


@dataclass(frozen=True, kw_only=True)
class VersionFigures(Reportable):
    """How one version of an agent has done, in the runs that have ended. Dry runs are left out."""

    agent: str
    agent_version: str | None
    runs: int = 0
    failed: int = 0
    cancelled: int = 0
    # These two leave out a run that was retried, since its retry has all that it spent.
    steps_per_run: float | None = None
    cost_usd_per_run: str | None = None  # With the run's children. None if no price is known.
    approvals: int = 0  # Those that a person decided.
    rejected_approvals: int = 0


async def compare(
    connection: AsyncConnection,
    tenants: Tenants,
    *,
    since: int | None = None,
    until: int | None = None,
    batch: str | None = None,
) -> list[VersionFigures]:
    """Return the figures of each agent that has versions, for the runs that ended in a time."""
    has_ended = (
        among_tenants(_runs.tenant, tenants)
        & _runs.finished_at.is_not(None)
        & between(_runs.finished_at, since, until)
        & ~_runs.dry_run
    )
    if batch is not None:
        has_ended &= _runs.batch == batch
    with_versions = select(_runs.agent).where(has_ended, _runs.agent_version.is_not(None))
    agents = (await connection.scalars(with_versions.distinct())).all()
    if not agents:
        return []
    # A run that ended before it began never had a version, and says nothing of the default.
    may_not_have_begun = (_runs.steps == 0) & _runs.code.in_(_CODES_OF_RUNS_THAT_NEED_NOT_BEGIN)
    has_begun = _runs.agent_version.is_not(None) | _runs.code.is_(None) | ~may_not_have_begun
    counted = has_ended & _runs.agent.in_(agents) & has_begun
    verdicts = await _verdicts(connection, counted)
    figures = [
        _figures(row, verdicts[row.agent, row.agent_version])
        for row in await _totals(connection, counted)
    ]
    return sorted(figures, key=lambda each: (each.agent, each.agent_version or ""))


async def open_runs(connection: AsyncConnection, tenants: Tenants) -> Counter[tuple[str, str]]:
    """Count the open runs that have a version, by the agent and version that they now run as."""
    pinned = (
        select(_runs.pin, func.count())
        .where(among_tenants(_runs.tenant, tenants), _runs.pin != NO_PIN)
        .group_by(_runs.pin)
    )
    # One part for each of the partial indexes on open runs.
    states = (has_status(Status.QUEUED), IS_LEASED, _runs.waiting_on.is_not(None))
    counts: Counter[tuple[str, str]] = Counter()
    for pin, number in await connection.execute(union_all(*map(pinned.where, states))):
        counts[parts_of(pin)] += number
    return counts


async def _totals(
    connection: AsyncConnection, counted: ColumnElement[bool]
) -> Sequence[Row[*tuple[Any, ...]]]:
    is_last_try = _runs.retried_as.is_(None)
    query = select(
        _runs.agent,
        _runs.agent_version,
        func.count().label("runs"),
        func.count().filter(_runs.status == Status.FAILED).label("failed"),
        func.count().filter(_runs.status == Status.CANCELLED).label("cancelled"),
        func.avg(_runs.steps).filter(is_last_try).label("steps"),
        func.avg(_runs.cost).filter(is_last_try).label("cost"),
    )
    grouped = query.where(counted).group_by(_runs.agent, _runs.agent_version)
    return (await connection.execute(grouped)).all()


async def _verdicts(
    connection: AsyncConnection, counted: ColumnElement[bool]
) -> defaultdict[_Key, Counter[str]]:
    groups = (_runs.agent, _runs.agent_version, _waits.verdict)
    query = (
        select(*groups, func.count())
        .join_from(tables.runs, tables.waits, _waits.run == _runs.id)
        .where(counted, _waits.topic == ApprovalWait.topic)
        .group_by(*groups)
    )
    verdicts: defaultdict[_Key, Counter[str]] = defaultdict(Counter)
    for agent, version, verdict, number in await connection.execute(query):
        verdicts[agent, version][verdict] = number
    return verdicts


def _figures(totals: Row[*tuple[Any, ...]], verdicts: Counter[str]) -> VersionFigures:
    return VersionFigures(
        agent=totals.agent,
        agent_version=totals.agent_version,
        runs=totals.runs,
        failed=totals.failed,
        cancelled=totals.cancelled,
        steps_per_run=None if totals.steps is None else round(float(totals.steps), 2),
        cost_usd_per_run=usd(None if totals.cost is None else round(totals.cost)),
        approvals=sum(verdicts[verdict] for verdict in ApprovalWait.verdicts),
        rejected_approvals=verdicts["reject"],
    )
