"""How a batch stands. A batch has no row of its own: it is the runs whose requests name it."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Row, ScalarSelect, Select, func, select, tuple_, union_all
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.status import Status
from runkeel.core.times import timestamp
from runkeel.store import tables
from runkeel.store.listings import HAS_FAILED_TOOL_CALLS, NEEDS_PERSON, Tenants, among_tenants
from runkeel.store.paging import Page, read_page
from runkeel.store.reportable import Reportable, usd

_runs = tables.runs.c

# A request has one such run. Its totals include those of its children, and of any run that it is
# a retry of, so nothing is counted twice.
STANDS_FOR_ITS_REQUEST = _runs.parent.is_(None) & _runs.retried_as.is_(None)


@dataclass(frozen=True, kw_only=True)
class BatchTotals(Reportable):
    """The requests of a batch that workers have accepted, each by the status of its latest run."""

    batch: str
    runs: int
    queued: int
    running: int
    waiting: int
    completed: int
    failed: int
    cancelled: int
    codes: dict[str, int]  # How many failed with each code, the commonest first.
    needs_person: int  # Open or not: an unknown outcome outlives its run.
    completed_with_failed_tool_calls: int
    failed_tool_calls: int
    cost_usd: str | None  # It leaves out the runs with no known price, and open children.

    @property
    def ended(self) -> int:
        return self.completed + self.failed + self.cancelled


@dataclass(frozen=True, kw_only=True)
class BatchName(Reportable):
    """A batch of one tenant, with the time of its latest request or retry."""

    tenant: str
    batch: str
    requested_at: str


async def totals(connection: AsyncConnection, tenants: Tenants, batch: str) -> BatchTotals:
    """Return a batch's totals. One that no request has named has no runs."""
    query = (
        select(
            _runs.status,
            _runs.code,
            func.count().label("runs"),
            func.count().filter(NEEDS_PERSON).label("needs_person"),
            func.count().filter(HAS_FAILED_TOOL_CALLS).label("with_failed_calls"),
            func.sum(_runs.failed_tool_calls).label("failed_calls"),
            func.sum(_runs.cost).label("cost"),
            func.count().filter(_runs.cost.is_(None), _runs.steps > 0).label("unpriced"),
        )
        .where(_runs.batch == batch, among_tenants(_runs.tenant, tenants), STANDS_FOR_ITS_REQUEST)
        .group_by(_runs.status, _runs.code)
        .order_by(func.count().desc(), _runs.code)
    )
    groups = (await connection.execute(query)).all()
    statuses: Counter[Status] = Counter()
    for group in groups:
        statuses[group.status] += group.runs
    costs = [group.cost for group in groups if group.cost is not None]
    # A run that called no model has cost nothing, which says nothing of those that did.
    has_price = sum(costs) > 0 if any(group.unpriced for group in groups) else bool(costs)
    return BatchTotals(
        batch=batch,
        runs=statuses.total(),
        queued=statuses[Status.QUEUED],
        running=statuses[Status.RUNNING],
        waiting=statuses[Status.WAITING],
        completed=statuses[Status.COMPLETED],
        failed=statuses[Status.FAILED],
        cancelled=statuses[Status.CANCELLED],
        codes={group.code: group.runs for group in groups if group.status == Status.FAILED},
        needs_person=sum(group.needs_person for group in groups),
        completed_with_failed_tool_calls=sum(
            group.with_failed_calls for group in groups if group.status == Status.COMPLETED
        ),
        failed_tool_calls=sum(int(group.failed_calls) for group in groups),
        cost_usd=usd(sum(costs) if has_price else None),
    )


async def latest_first(
    connection: AsyncConnection, tenants: Tenants, *, after: str | None = None, limit: int = 50
) -> Page[BatchName]:
    """List batches, by their latest runs. It reads one entry of an index for each batch."""
    scopes = [None] if tenants is None else sorted(set(tenants))
    if not scopes:
        return Page([])
    latest = union_all(*map(_latest_runs, scopes))
    query = select(_runs.id, _runs.tenant, _runs.batch, _runs.created_at).where(
        _runs.id.in_(latest)
    )
    return await read_page(
        connection, query, _batch_name, order=[_runs.id], descending=True, after=after, limit=limit
    )


async def has_more_runs_than(connection: AsyncConnection, name: BatchName, number: int) -> bool:
    its_runs = select(_runs.id).where(
        _runs.tenant == name.tenant, _runs.batch == name.batch, _runs.parent.is_(None)
    )
    return await connection.scalar(its_runs.offset(number).limit(1)) is not None


def _latest_runs(tenant: str | None) -> Select[int]:
    """Select the row of each batch's latest run, by leaping from one batch to the one before it."""
    candidate = tables.runs.alias().c

    def last_where(*conditions: ColumnElement[bool]) -> ScalarSelect[int]:
        query = select(candidate.id).where(candidate.batch.is_not(None), candidate.parent.is_(None))
        if tenant is not None:
            query = query.where(candidate.tenant == tenant)
        order = (candidate.tenant.desc(), candidate.batch.desc(), candidate.id.desc())
        return query.where(*conditions).order_by(*order).limit(1).scalar_subquery()

    found = select(last_where().label("id")).cte(recursive=True)
    previous = tables.runs.alias().c
    is_earlier = candidate.batch < previous.batch
    if tenant is None:
        is_earlier = tuple_(candidate.tenant, candidate.batch) < tuple_(
            previous.tenant, previous.batch
        )
    found = found.union_all(select(last_where(is_earlier)).where(previous.id == found.c.id))
    return select(found.c.id)


def _batch_name(row: Row[Any]) -> BatchName:
    return BatchName(tenant=row.tenant, batch=row.batch, requested_at=timestamp(row.created_at))
