"""Tenants' budgets: one row for each capped tenant and period."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ColumnElement, case, exists, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.money import dollars
from runkeel.core.times import timestamp
from runkeel.messages.envelopes import EventDraft
from runkeel.messages.events import BudgetWarning
from runkeel.store import outbox
from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
from runkeel.store.rows import columns_of, fetch_all
from runkeel.store.tables import budgets
from runkeel.store.writes import Movement

WARN_AT_PERCENT = 80


class OverBudget(Exception):
    """The reservation does not fit beside what is spent and reserved."""


class Cap(NamedTuple):
    """The most that a tenant may spend in one day or month, in nano-dollars."""

    period: str
    amount: int


@dataclass(frozen=True, slots=True)
class _Stored:
    """The figures in a budget's row."""

    tenant: str
    period: str
    cap: int
    spent: int
    reserved: int
    warned_cap: int | None
    credited: int


@dataclass(frozen=True, slots=True)
class _Budget(_Stored):
    """A budget's row just after a movement, with the database's time."""

    now: int

    @property
    def needs_warning(self) -> bool:
        """Whether it is nearly spent, and no warning has been sent since the cap last changed."""
        nearly_spent = self.spent != 0 and self.spent * 100 >= self.cap * WARN_AT_PERCENT
        return nearly_spent and self.warned_cap != self.cap


async def move(connection: AsyncConnection, movements: Iterable[Movement], namespace: str) -> bool:
    """Apply all the movements or raise `OverBudget`. Return whether a warning is in the outbox."""
    by_budget: dict[tuple[str, str], list[Movement]] = defaultdict(list)
    for movement in movements:
        by_budget[movement.tenant, movement.period].append(movement)
    warned = False
    # One statement for each budget, in the order in which every worker locks them.
    for name in sorted(by_budget):
        total = _sum(by_budget[name])
        budget = await _apply(connection, total)
        if total.cap is not None and budget.spent + budget.reserved > total.cap:
            raise OverBudget
        if _holds_too_much(budget, by_budget[name]):
            raise OverBudget
        if budget.needs_warning:
            await _warn(connection, budget, namespace)
            warned = True
    return warned


async def spent(connection: AsyncConnection, tenant: str, period: str) -> int:
    """Return what a tenant has spent in a period, leaving out what is only reserved."""
    return await connection.scalar(select(budgets.c.spent).where(_row(tenant, period))) or 0


async def give_back(connection: AsyncConnection, tenant: str, period: str, amount: int) -> None:
    """Take an amount off what was spent. If that leaves enough, the budget can warn again."""
    still_spent = budgets.c.spent - amount
    is_nearly_spent = still_spent >= budgets.c.cap // 100 * WARN_AT_PERCENT
    await connection.execute(
        update(budgets)
        .where(_row(tenant, period))
        .values(
            spent=still_spent,
            credited=budgets.c.credited + amount,
            raised_at=NOW,
            warned_cap=case((is_nearly_spent, budgets.c.warned_cap)),
        )
    )


def periods_at(at: int) -> list[str]:
    """Return the day and the month that a time falls in."""
    day = timestamp(at)[:10]
    return [day, day[:7]]


def is_in_force(periods: Collection[str]) -> ColumnElement[bool]:
    """Return the condition that a budget is of one of these periods, and still holds."""
    return budgets.c.period.in_(periods) & ~budgets.c.lifted


async def last_used_by(
    connection: AsyncConnection,
    periods: Collection[str],
    agents: Collection[str],
    after: str,
    limit: int,
) -> dict[str, str | None]:
    """Return, in order, the tenants whose budget one of these agents was the last to use.

    Each comes with that agent, or with None for a budget that release 0.1.0 stored.
    """
    is_theirs = budgets.c.agent.in_(agents) | budgets.c.agent.is_(None)
    query = (
        select(budgets.c.tenant, func.max(budgets.c.agent))
        .where(budgets.c.period.in_(periods), is_theirs, budgets.c.tenant > after)
        .group_by(budgets.c.tenant)
        .order_by(budgets.c.tenant)
    )
    return dict((await connection.execute(query.limit(limit))).all())


async def in_force(
    connection: AsyncConnection, periods: Collection[str], tenants: Collection[str]
) -> defaultdict[str, list[Cap]]:
    """Return each tenant's stored caps. It has two if it has just changed its kind of period."""
    query = select(budgets).where(is_in_force(periods), budgets.c.tenant.in_(list(tenants)))
    caps: defaultdict[str, list[Cap]] = defaultdict(list)
    for row in await connection.execute(query):
        caps[row.tenant].append(Cap(row.period, row.cap))
    return caps


async def put_in_force(
    connection: AsyncConnection,
    tenant: str,
    periods: Collection[str],
    cap: Cap | None,
    agent: str | None,
    *,
    has_refused: bool,
) -> None:
    """Make a cap the tenant's only one for these periods, or lift them all. The spending stays.

    A cap that `has_refused` a call does not count as raised, even if it is above the stored one.
    """
    for period in sorted(periods):  # In the order in which every worker locks them.
        if cap and period == cap.period:
            raised = {"raised_at": None if has_refused else NOW}
            if_it_exists = _with_cap(cap.amount, agent) | (raised if has_refused else {})
            await connection.execute(
                upsert(connection, budgets)
                .values(tenant=tenant, period=period, cap=cap.amount, agent=agent, **raised)
                .on_conflict_do_update(index_elements=["period", "tenant"], set_=if_it_exists)
            )
        else:
            await connection.execute(
                update(budgets).where(_row(tenant, period)).values(lifted=True)
            )


async def has_not_grown(connection: AsyncConnection, tenant: str, *, since: int, now: int) -> bool:
    """Return whether the budget that was in force at a time still is, with no more room in it."""
    still_current = set(periods_at(since)) & set(periods_at(now))
    not_raised = func.coalesce(budgets.c.raised_at, 0) <= since
    found = exists().where(
        is_in_force(still_current),
        budgets.c.tenant == tenant,
        not_raised | (budgets.c.spent >= budgets.c.cap),
    )
    return bool(await connection.scalar(select(found)))


def _with_cap(amount: int, agent: str | None) -> dict[str, object]:
    """Return what changes in a budget's row when a worker goes by this cap."""
    raised_at = case((budgets.c.cap < amount, NOW), else_=budgets.c.raised_at)
    return {"cap": amount, "agent": agent, "lifted": False, "raised_at": raised_at}


def _holds_too_much(budget: _Budget, movements: Sequence[Movement]) -> bool:
    """Return whether a provider that hangs now could use up over half of what is left.

    One call alone may hold more, or the end of a budget could never be spent.
    """
    largest = max((each.reserved for each in movements if each.within_half), default=0)
    return 0 < largest < budget.reserved and 2 * budget.reserved > budget.cap - budget.spent


def _sum(movements: Sequence[Movement]) -> Movement:
    """Add up the movements of one budget. If they give different caps, the lowest counts."""
    caps = [movement.cap for movement in movements if movement.cap is not None]
    return Movement(
        tenant=movements[0].tenant,
        period=movements[0].period,
        reserved=sum(movement.reserved for movement in movements),
        spent=sum(movement.spent for movement in movements),
        cap=min(caps, default=None),
        agent=next((movement.agent for movement in movements if movement.agent), None),
    )


async def _apply(connection: AsyncConnection, movement: Movement) -> _Budget:
    """Add a movement to its budget's row, which the first movement of a period creates."""
    if_it_exists: dict[str, object] = {
        "reserved": budgets.c.reserved + movement.reserved,
        "spent": budgets.c.spent + movement.spent,
    }
    if movement.cap is not None:
        if_it_exists |= _with_cap(movement.cap, movement.agent)
    statement = (
        upsert(connection, budgets)
        .values(
            tenant=movement.tenant,
            period=movement.period,
            cap=movement.cap or 0,
            reserved=movement.reserved,
            spent=movement.spent,
            agent=movement.agent,
        )
        .on_conflict_do_update(index_elements=["period", "tenant"], set_=if_it_exists)
        .returning(*columns_of(_Stored, budgets), NOW.label("now"))
    )
    [budget] = await fetch_all(connection, _Budget, statement)
    return budget


async def _warn(connection: AsyncConnection, budget: _Budget, namespace: str) -> None:
    await connection.execute(
        update(budgets).where(_row(budget.tenant, budget.period)).values(warned_cap=budget.cap)
    )
    data = BudgetWarning(
        tenant=budget.tenant,
        period=budget.period,
        budget_usd=dollars(budget.cap),
        spent_usd=dollars(budget.spent),
    )
    about = f"{budget.period} {budget.cap}"
    if budget.credited:  # A warning after a credit is not a repeat of the one before it.
        about += f" {budget.credited}"
    warning = EventDraft(data, budget.now, about=about)
    await outbox.add(connection, outbox.stored(warning, namespace))


def _row(tenant: str, period: str) -> ColumnElement[bool]:
    return (budgets.c.tenant == tenant) & (budgets.c.period == period)
