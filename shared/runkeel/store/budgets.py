"""Tenants' budgets: one row for each capped tenant and period."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.money import dollars
from runkeel.messages.writing import EventDraft
from runkeel.store import outbox
from runkeel.store.clock import NOW
from runkeel.store.database import upsert
from runkeel.store.tables import budgets

WARN_AT_PERCENT = 80


class OverBudget(Exception):
    """The reservation does not fit beside what is spent and reserved."""


class Movement(NamedTuple):
    """A reservation, which gives the `cap`; or the settling of one, which does not."""

    tenant: str
    period: str
    reserved: int
    spent: int = 0
    cap: int | None = None


async def move(connection: AsyncConnection, movements: Iterable[Movement], namespace: str) -> bool:
    """Apply all, or raise `OverBudget`. Returns whether a warning was put in the outbox."""
    warned = False
    # One statement for each budget, in the order in which every worker locks them.
    for (tenant, period), group in groupby(sorted(movements, key=lambda m: m[:2]), lambda m: m[:2]):
        together = list(group)
        reserved, spent = sum(m.reserved for m in together), sum(m.spent for m in together)
        cap = min((m.cap for m in together if m.cap is not None), default=None)
        sums = {"reserved": budgets.c.reserved + reserved, "spent": budgets.c.spent + spent}
        row = (
            await connection.execute(
                upsert(connection, budgets)
                .values(tenant=tenant, period=period, cap=cap or 0, reserved=reserved, spent=spent)
                .on_conflict_do_update(
                    index_elements=["period", "tenant"],
                    set_=sums if cap is None else sums | {"cap": cap},
                )
                .returning(budgets, NOW.label("now"))
            )
        ).one()
        if cap is not None and row.spent + row.reserved > cap:
            raise OverBudget
        if row.spent and row.spent * 100 >= row.cap * WARN_AT_PERCENT and row.warned_cap != row.cap:
            warned = True
            await connection.execute(
                update(budgets).where(_row(tenant, period)).values(warned_cap=row.cap)
            )
            amounts = {"budget_usd": dollars(row.cap), "spent_usd": dollars(row.spent)}
            data = {"tenant": tenant, "period": period, **amounts}
            warning = EventDraft("budget.warning", data, row.now, f"{period} {row.cap}")
            await outbox.add(connection, outbox.stored(warning, namespace))
    return warned


async def spent(connection: AsyncConnection, tenant: str, period: str) -> int:
    return await connection.scalar(select(budgets.c.spent).where(_row(tenant, period))) or 0


def _row(tenant: str, period: str) -> ColumnElement[bool]:
    return (budgets.c.tenant == tenant) & (budgets.c.period == period)
