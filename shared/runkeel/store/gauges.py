"""What is open right now. Every query reads a partial index, so finished runs cost nothing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Float, Text, case, cast, func, literal_column, select, union_all
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.status import Status
from runkeel.core.waits import SleepWait
from runkeel.store import pause_listings, schedule_listings
from runkeel.store.budgets import WARN_AT_PERCENT, is_in_force
from runkeel.store.clock import NOW
from runkeel.store.leases import IS_LEASED
from runkeel.store.moves import has_status
from runkeel.store.pause_listings import PauseCount
from runkeel.store.rows import (
    BudgetCount,
    OpenWaitCount,
    OutboxCount,
    RunCount,
    WaitingCount,
    fetch_all,
)
from runkeel.store.schedule_listings import ScheduleCount
from runkeel.store.tables import agents, budgets, outbox, runs, waits


@dataclass(frozen=True, slots=True)
class Reading:
    """The counts of everything that is open, at the database's time `now`."""

    now: int
    agents: Sequence[str]
    queued: Sequence[RunCount]
    running: Sequence[RunCount]
    waiting: Sequence[WaitingCount]
    waits: Sequence[OpenWaitCount]
    outbox: OutboxCount
    budgets: Sequence[BudgetCount]
    schedules: Sequence[ScheduleCount]
    pauses: PauseCount

    @property
    def sleeping(self) -> list[WaitingCount]:
        return [count for count in self.waiting if count.reason == SleepWait.topic]


_NUMBER = func.count().label("number")

# A run that is queued again after a wait has been in the queue since `wake_at`.
_QUEUED_AT = func.coalesce(runs.c.wake_at, runs.c.created_at)
_SINCE = func.min(_QUEUED_AT).label("since")
_URGENT_SINCE = func.min(case((runs.c.priority > 0, _QUEUED_AT))).label("urgent_since")
_BY_AGENT = select(runs.c.agent, _NUMBER, _SINCE, _URGENT_SINCE).group_by(runs.c.agent)
_QUEUED = _BY_AGENT.where(has_status(Status.QUEUED))
_RUNNING = _BY_AGENT.where(IS_LEASED)
_WAITING = (
    select(runs.c.agent, runs.c.waiting_on.label("reason"), _NUMBER)
    .where(runs.c.waiting_on.is_not(None))
    .group_by(runs.c.waiting_on, runs.c.agent)
)
_SLEEP = literal_column(f"'{SleepWait.topic}'", Text)
# As two ranges of the index, because `!=` would read the entries between them too.
_WAITING_AWAKE = union_all(
    _WAITING.where(runs.c.waiting_on < _SLEEP), _WAITING.where(runs.c.waiting_on > _SLEEP)
)
_WAITS = (
    select(waits.c.agent, waits.c.topic, _NUMBER, func.min(waits.c.asked_at).label("since"))
    .where(waits.c.verdict.is_(None))
    .group_by(waits.c.agent, waits.c.topic)
)
_OUTBOX = select(_NUMBER, func.min(outbox.c.created_at).label("since"), NOW.label("now"))

_IS_NEARLY_SPENT = budgets.c.spent * 100 >= budgets.c.cap * WARN_AT_PERCENT
_SHARE_SPENT = case((budgets.c.cap > 0, budgets.c.spent / budgets.c.cap), else_=1)
_BUDGETS = select(
    budgets.c.period,
    _NUMBER,
    func.count(case((_IS_NEARLY_SPENT, 1))).label("warned"),
    cast(func.max(_SHARE_SPENT), Float).label("used"),
).group_by(budgets.c.period)


async def read(
    connection: AsyncConnection,
    periods: Collection[str],
    sleeping: Sequence[WaitingCount] | None = None,
) -> Reading:
    """Count what is open. `periods` are the budget periods that are current.

    Given `sleeping` from an earlier reading, it reports that again, and reads no sleeping run.
    """
    events = (await connection.execute(_OUTBOX)).one()
    current_budgets = _BUDGETS.where(is_in_force(periods))
    return Reading(
        now=events.now,
        agents=(await connection.scalars(select(agents.c.name))).all(),
        queued=await fetch_all(connection, RunCount, _QUEUED),
        running=await fetch_all(connection, RunCount, _RUNNING),
        waiting=await _count_waiting(connection, sleeping),
        waits=await fetch_all(connection, OpenWaitCount, _WAITS),
        outbox=OutboxCount(number=events.number, since=events.since),
        budgets=await fetch_all(connection, BudgetCount, current_budgets),
        pauses=await pause_listings.count(connection),
        schedules=await schedule_listings.counts(connection),
    )


async def _count_waiting(
    connection: AsyncConnection, sleeping: Sequence[WaitingCount] | None
) -> list[WaitingCount]:
    if sleeping is None:
        return await fetch_all(connection, WaitingCount, _WAITING)
    return [*await fetch_all(connection, WaitingCount, _WAITING_AWAKE), *sleeping]
