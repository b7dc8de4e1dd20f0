"""Tenants' budgets: one row for each capped tenant and period."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, case, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.money import dollars
from runkeel.messages.envelopes import EventDraft
from runkeel.messages.events import BudgetWarning
from runkeel.store import outbox
from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
from runkeel.store.rows import fetch_all
from runkeel.store.tables import budgets
from runkeel.store.writes import Movement

WARN_AT_PERCENT = 80


class OverBudget(Exception):
    """The reservation does not fit beside what is spent and reserved."""


@dataclass(frozen=True, slots=True)
class _Budget:
    """A budget's row just after a movement, with the database's time."""

    tenant: str
    period: str
    cap: int
    spent: int
    reserved: int
    warned_cap: int | None
    credited: int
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
            warned_cap=case((is_nearly_spent, budgets.c.warned_cap)),
        )
    )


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
    )


async def _apply(connection: AsyncConnection, movement: Movement) -> _Budget:
    """Add a movement to its budget's row, which the first movement of a period creates."""
    if_it_exists: dict[str, object] = {
        "reserved": budgets.c.reserved + movement.reserved,
        "spent": budgets.c.spent + movement.spent,
    }
    if movement.cap is not None:
        if_it_exists["cap"] = movement.cap
    statement = (
        upsert(connection, budgets)
        .values(
            tenant=movement.tenant,
            period=movement.period,
            cap=movement.cap or 0,
            reserved=movement.reserved,
            spent=movement.spent,
        )
        .on_conflict_do_update(index_elements=["period", "tenant"], set_=if_it_exists)
        .returning(budgets, NOW.label("now"))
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
