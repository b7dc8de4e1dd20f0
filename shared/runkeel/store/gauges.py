"""What is open right now. Every query reads a partial index, so finished runs cost nothing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, case, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.budgets import WARN_AT_PERCENT
from runkeel.store.clock import NOW
from runkeel.store.leases import has_status
from runkeel.store.tables import agents, budgets, outbox, runs, waits

Rows = Sequence[Row[Any]]


@dataclass(frozen=True, slots=True)
class Reading:
    now: int
    agents: Sequence[str]
    queued: Rows  # agent, number, since
    running: Rows  # agent, number, and the `since` of the lease that ends first
    waiting: Rows  # agent, reason, number
    waits: Rows  # agent, topic, number, since
    outbox: Row[Any]  # number, since
    budgets: Rows  # period, number, warned, used


_NUMBER = func.count().label("number")

# A run that is queued again after a wait has been in the queue since `wake_at`.
_SINCE = func.min(func.coalesce(runs.c.wake_at, runs.c.created_at)).label("since")
_BY_AGENT = select(runs.c.agent, _NUMBER, _SINCE).group_by(runs.c.agent)
_QUEUED = _BY_AGENT.where(has_status("queued"))
_RUNNING = _BY_AGENT.where(has_status("running"), runs.c.wake_at.is_not(None))
_WAITING = (
    select(runs.c.agent, runs.c.waiting_on.label("reason"), _NUMBER)
    .where(runs.c.waiting_on.is_not(None))
    .group_by(runs.c.waiting_on, runs.c.agent)
)
_WAITS = (
    select(waits.c.agent, waits.c.topic, _NUMBER, func.min(waits.c.asked_at).label("since"))
    .where(waits.c.verdict.is_(None))
    .group_by(waits.c.agent, waits.c.topic)
)
_OUTBOX = select(_NUMBER, func.min(outbox.c.created_at).label("since"), NOW.label("now"))
_WARNED = budgets.c.spent * 100 >= budgets.c.cap * WARN_AT_PERCENT
_BUDGETS = select(
    budgets.c.period,
    _NUMBER,
    func.count(case((_WARNED, 1))).label("warned"),
    func.max(case((budgets.c.cap > 0, budgets.c.spent / budgets.c.cap), else_=1)).label("used"),
).group_by(budgets.c.period)


async def read(connection: AsyncConnection, periods: Collection[str]) -> Reading:
    """`periods` are the budget periods that are current."""

    async def rows(query: Any) -> Rows:
        return (await connection.execute(query)).all()

    (events,) = await rows(_OUTBOX)
    return Reading(
        now=events.now,
        agents=(await connection.scalars(select(agents.c.name))).all(),
        queued=await rows(_QUEUED),
        running=await rows(_RUNNING),
        waiting=await rows(_WAITING),
        waits=await rows(_WAITS),
        outbox=events,
        budgets=await rows(_BUDGETS.where(budgets.c.period.in_(periods))),
    )
