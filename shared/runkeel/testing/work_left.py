"""The query by which a harness learns whether its worker has anything left to do."""

from typing import Any

from sqlalchemy import Select, bindparam, exists, func, select

from runkeel.store import leases, tables
from runkeel.store.clock import NOW


def _work_left() -> Select[*tuple[Any, ...]]:
    """Return a query for whether a run can move, whether an event waits, and when a pause ends."""
    run = tables.runs.c
    # Any other run is left for a worker that has its agent, and there may never be one.
    is_for_this_worker = leases.IS_READABLE & (
        run.agent.in_(bindparam("agents", expanding=True)) | run.cancelled | (run.deadline <= NOW)
    )
    can_move = (
        (run.status.in_(("queued", "running")) & is_for_this_worker)
        | ((run.status == "running") & (run.wake_at > NOW))
        | (run.status.in_(("waiting", "expected")) & (run.wake_at <= NOW))
    )
    is_in_line = run.waiting_on.startswith("outage:") | run.waiting_on.startswith("rate_limit:")
    is_pausing = run.waiting_on.in_(("backoff", "budget")) | is_in_line
    pause_end = select(func.min(run.wake_at)).where(is_pausing)
    return select(exists().where(can_move), exists(tables.outbox), pause_end.scalar_subquery())


WORK_LEFT = _work_left()
