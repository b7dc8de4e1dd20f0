"""Giving back spend that was only estimated, and the record of each time that was done.

A charge names the credit that gave it back, so no two credits can both have it.
"""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.money import dollars
from runkeel.core.times import timestamp
from runkeel.store import budgets
from runkeel.store.dialects import upsert
from runkeel.store.listings import Tenants, among_tenants, between
from runkeel.store.reportable import Reportable
from runkeel.store.rows import fetch_all
from runkeel.store.tables import charges, credits


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The model calls that a credit is for, by when each was charged."""

    tenant: str
    since: int
    until: int
    model: str | None = None

    @property
    def condition(self) -> ColumnElement[bool]:
        matches = (charges.c.tenant == self.tenant) & between(charges.c.at, self.since, self.until)
        if self.model is not None:
            matches &= charges.c.model == self.model
        return matches & charges.c.estimated & (charges.c.cost > 0)


@dataclass(frozen=True, kw_only=True)
class Credit:
    """One credit, as it is stored."""

    id: str
    at: int
    tenant: str
    by: str
    reason: str | None
    since: int
    until: int
    model: str | None
    calls: int = 0
    amount: int = 0


@dataclass(frozen=True, kw_only=True)
class CreditSummary(Reportable):
    """A credit, as people are shown it."""

    at: str
    tenant: str
    by: str
    calls: int
    amount_usd: str
    since: str
    until: str
    model: str | None
    reason: str | None


@dataclass(frozen=True, kw_only=True)
class EstimatedSpend(Reportable):
    """What a credit would give back for the calls to one model."""

    model: str
    calls: int
    answered_calls: int  # These were not lost. They only reported no usage, and did cost money.
    amount_usd: str


async def creditable(connection: AsyncConnection, selection: Selection) -> list[EstimatedSpend]:
    """Return the estimated spend that has not been given back yet, for each model."""
    query = (
        select(charges.c.model, func.count(), func.sum(charges.c.steps), func.sum(charges.c.cost))
        .where(selection.condition, charges.c.credit.is_(None))
        .group_by(charges.c.model)
        .order_by(charges.c.model)
    )
    return [
        EstimatedSpend(
            model=model, calls=calls, answered_calls=int(answered), amount_usd=dollars(int(cost))
        )
        for model, calls, answered, cost in await connection.execute(query)
    ]


async def create(connection: AsyncConnection, credit: Credit) -> bool:
    """Record a credit that has nothing in it yet. Return False if its id is already there."""
    statement = upsert(connection, credits).values(vars(credit)).on_conflict_do_nothing()
    return await connection.scalar(statement.returning(credits.c.id)) is not None


async def fill(connection: AsyncConnection, credit_id: str, selection: Selection) -> None:
    """Give a new credit the charges that no other has, and their cost back to their budgets."""
    not_credited = selection.condition & charges.c.credit.is_(None)
    await connection.execute(update(charges).where(not_credited).values(credit=credit_id))
    by_period = (
        select(
            charges.c.period, func.count().label("calls"), func.sum(charges.c.cost).label("cost")
        )
        .where(selection.condition, charges.c.credit == credit_id)
        .group_by(charges.c.period)
    )
    totals = (await connection.execute(by_period)).all()
    # In the order in which every worker locks budgets. Some calls were made under none.
    for period, cost in sorted((row.period, int(row.cost)) for row in totals if row.period):
        await budgets.give_back(connection, selection.tenant, period, cost)
    await connection.execute(
        update(credits)
        .where(credits.c.id == credit_id)
        .values(calls=sum(row.calls for row in totals), amount=int(sum(row.cost for row in totals)))
    )


async def find(connection: AsyncConnection, credit_id: str) -> Credit:
    [credit] = await fetch_all(connection, Credit, select(credits).where(credits.c.id == credit_id))
    return credit


async def given(
    connection: AsyncConnection, tenants: Tenants, *, since: int | None, until: int | None
) -> list[CreditSummary]:
    """Return the credits that gave something back within a span of time, oldest first."""
    query = (
        select(credits)
        .where(among_tenants(credits.c.tenant, tenants), between(credits.c.at, since, until))
        .where(credits.c.calls > 0)
        .order_by(credits.c.at)
    )
    return [
        CreditSummary(
            at=timestamp(credit.at),
            tenant=credit.tenant,
            by=credit.by,
            calls=credit.calls,
            amount_usd=dollars(credit.amount),
            since=timestamp(credit.since),
            until=timestamp(credit.until),
            model=credit.model,
            reason=credit.reason,
        )
        for credit in await fetch_all(connection, Credit, query)
    ]
