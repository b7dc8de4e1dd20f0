"""How a batch stands. A batch has no row of its own: it is the runs whose requests name it."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import func, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.status import Status
from runkeel.store import tables
from runkeel.store.listings import HAS_FAILED_TOOL_CALLS, Tenants, among_tenants
from runkeel.store.reportable import Reportable, usd

_runs = tables.runs.c
_waits = tables.waits.c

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


async def totals(connection: AsyncConnection, tenants: Tenants, batch: str) -> BatchTotals:
    """Return a batch's totals. One that no request has named has no runs."""
    with_open_waits = select(_waits.run_id, _waits.tenant).where(_waits.verdict.is_(None))
    needs_person = tuple_(_runs.run_id, _runs.tenant).in_(with_open_waits)
    query = (
        select(
            _runs.status,
            _runs.code,
            func.count().label("runs"),
            func.count().filter(needs_person).label("needs_person"),
            func.count().filter(HAS_FAILED_TOOL_CALLS).label("with_failed_calls"),
            func.sum(_runs.failed_tool_calls).label("failed_calls"),
            func.sum(_runs.cost).label("cost"),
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
        cost_usd=usd(sum(costs) if costs else None),
    )
