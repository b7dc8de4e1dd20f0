"""Totals for reports: what was spent, how runs ended, and what is left of each budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, RowMapping, Table, func, literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import Json
from runkeel.core.money import dollars
from runkeel.core.times import SECOND, timestamp
from runkeel.errors import RunkeelError
from runkeel.store import tables
from runkeel.store.batches import STANDS_FOR_ITS_REQUEST
from runkeel.store.budgets import is_in_force, periods_at
from runkeel.store.listings import HAS_FAILED_TOOL_CALLS, Tenants, among_tenants, between
from runkeel.store.reportable import Reportable, usd


class Dimension(StrEnum):
    """Something that totals can be grouped by. Days and hours are in UTC."""

    DAY = "day"
    HOUR = "hour"
    TENANT = "tenant"
    AGENT = "agent"
    AGENT_VERSION = "agent_version"
    MODEL = "model"
    STATUS = "status"
    CODE = "code"


_TIME_SPANS = {Dimension.DAY: 86_400 * SECOND, Dimension.HOUR: 3600 * SECOND}
_SPENDING_DIMENSIONS = (
    *_TIME_SPANS,
    Dimension.TENANT,
    Dimension.AGENT,
    Dimension.AGENT_VERSION,
    Dimension.MODEL,
)


@dataclass(frozen=True, kw_only=True)
class GroupTotal(Reportable):
    """A total for one group of rows. In JSON, the group's labels stand beside its figures."""

    # One for each dimension that was asked for. A day is `2030-01-31`, and an hour is
    # `2030-01-31T09:00Z`. The code of a completed run is None.
    labels: dict[Dimension, Any]

    def as_json(self) -> Json:
        figures = super().as_json()
        del figures["labels"]
        return {dimension.value: label for dimension, label in self.labels.items()} | figures


@dataclass(frozen=True, kw_only=True)
class Spending(GroupTotal):
    """The tokens and the cost of a group of model calls."""

    steps: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost_usd: str | None  # It leaves out the unpriced calls, and is None if there are no others.
    estimated_calls: int
    unpriced_calls: int
    credited_usd: str  # The part of `cost_usd` that was estimated, and has been given back.


@dataclass(frozen=True, kw_only=True)
class EndedRuns(GroupTotal):
    """How many runs of a group have ended."""

    runs: int


@dataclass(frozen=True, kw_only=True)
class FailedToolCalls(Reportable):
    """How many tool calls have failed, and in how many requests."""

    calls: int
    runs: int


@dataclass(frozen=True, kw_only=True)
class BudgetBalance(Reportable):
    """A tenant's budget for one period, and how much of it is left."""

    tenant: str
    period: str  # A day, `2030-01-31`, or a month, `2030-01`.
    budget_usd: str
    spent_usd: str
    reserved_usd: str
    left_usd: str
    credited_usd: str  # Given back, and no longer in `spent_usd`.


async def spent(
    connection: AsyncConnection,
    tenants: Tenants,
    *,
    by: Sequence[str],
    since: int | None = None,
    until: int | None = None,
    batch: str | None = None,
) -> list[Spending]:
    """Return the spending of each group, in order. With no dimensions, return the one total."""
    for name in by:
        if name not in _SPENDING_DIMENSIONS:
            known = ", ".join(_SPENDING_DIMENSIONS)
            raise RunkeelError(f"usage is grouped by {known}, not by {name!r}")
    dimensions = [Dimension(name) for name in dict.fromkeys(by)]
    charges = tables.charges.c
    groups = [_group_column(tables.charges, charges.at, dimension) for dimension in dimensions]
    counts = (charges.steps, charges.input_tokens, charges.cached_tokens, charges.output_tokens)
    query = (
        select(
            *groups,
            *(func.coalesce(func.sum(column), 0).label(column.name) for column in counts),
            func.sum(charges.cost).label("cost"),
            func.count().filter(charges.estimated).label("estimated_calls"),
            func.count().filter(charges.cost.is_(None)).label("unpriced_calls"),
            func.sum(charges.cost).filter(charges.credit.is_not(None)).label("credited"),
        )
        .where(among_tenants(charges.tenant, tenants), between(charges.at, since, until))
        .group_by(*groups)
    )
    if batch is not None:
        query = query.where(charges.batch == batch)
    rows = (await connection.execute(query)).mappings()
    # Sorted here: given an ORDER BY, PostgreSQL would sort every charge and not the few groups.
    in_order = sorted(
        rows, key=lambda row: [_sort_key(row[dimension.value]) for dimension in dimensions]
    )
    return [_spending(row, dimensions) for row in in_order]


def _sort_key(label: Any) -> tuple[bool, Any]:
    """Put the calls of an agent with no version first."""
    return label is not None, label


def _spending(row: RowMapping, dimensions: Sequence[Dimension]) -> Spending:
    cost = row["cost"]
    if cost is None and not row["unpriced_calls"]:  # There were no calls at all.
        cost = 0
    return Spending(
        labels=_labels(row, dimensions),
        steps=int(row["steps"]),
        input_tokens=int(row["input_tokens"]),
        cached_tokens=int(row["cached_tokens"]),
        output_tokens=int(row["output_tokens"]),
        cost_usd=usd(cost),
        estimated_calls=row["estimated_calls"],
        unpriced_calls=row["unpriced_calls"],
        credited_usd=dollars(int(row["credited"] or 0)),
    )


async def outcomes(
    connection: AsyncConnection,
    tenants: Tenants,
    *,
    by: Sequence[Dimension],
    since: int,
    until: int | None = None,
) -> list[EndedRuns]:
    """Count the runs that have ended, by any dimensions but the model, in no order."""
    runs = tables.runs.c
    groups = [_group_column(tables.runs, runs.finished_at, dimension) for dimension in by]
    query = (
        select(*groups, func.count().label("runs"))
        .where(among_tenants(runs.tenant, tenants), between(runs.finished_at, since, until))
        .group_by(*groups)
    )
    rows = (await connection.execute(query)).mappings()
    return [EndedRuns(labels=_labels(row, by), runs=row["runs"]) for row in rows]


async def failed_tool_calls(
    connection: AsyncConnection,
    tenants: Tenants,
    *,
    since: int | None = None,
    until: int | None = None,
    batch: str | None = None,
) -> FailedToolCalls:
    """Count the failed tool calls of the runs that were requested in a time."""
    runs = tables.runs.c
    query = select(func.sum(runs.failed_tool_calls), func.count()).where(
        HAS_FAILED_TOOL_CALLS,
        STANDS_FOR_ITS_REQUEST,
        among_tenants(runs.tenant, tenants),
        between(runs.created_at, since, until),
    )
    if batch is not None:
        query = query.where(runs.batch == batch)
    calls, in_runs = (await connection.execute(query)).one()
    return FailedToolCalls(calls=int(calls or 0), runs=in_runs)


async def budgets(connection: AsyncConnection, tenants: Tenants, now: int) -> list[BudgetBalance]:
    """Return the budgets that are in force at `now`.

    A budget appears with the first model call of its period.
    """
    budget = tables.budgets.c
    query = (
        select(tables.budgets)
        .where(is_in_force(periods_at(now)), among_tenants(budget.tenant, tenants))
        .order_by(budget.tenant, budget.period)
    )
    return [
        BudgetBalance(
            tenant=row.tenant,
            period=row.period,
            budget_usd=dollars(row.cap),
            spent_usd=dollars(row.spent),
            reserved_usd=dollars(row.reserved),
            left_usd=dollars(max(row.cap - row.spent - row.reserved, 0)),
            credited_usd=dollars(row.credited),
        )
        for row in await connection.execute(query)
    ]


def _group_column(
    table: Table, time_column: ColumnElement[int], dimension: Dimension
) -> ColumnElement[Any]:
    """Return the expression to group by. For a day or an hour, it is its number since 1970."""
    if dimension not in _TIME_SPANS:
        return table.c[dimension.value].label(dimension.value)
    # The span is written out: PostgreSQL cannot tell that two bound parameters are equal.
    span = literal(_TIME_SPANS[dimension], BigInteger, literal_execute=True)
    return (time_column // span).label(dimension.value)


def _labels(row: RowMapping, dimensions: Sequence[Dimension]) -> dict[Dimension, Any]:
    return {dimension: _label(dimension, row[dimension.value]) for dimension in dimensions}


def _label(dimension: Dimension, value: Any) -> Any:
    if dimension not in _TIME_SPANS:
        return value
    start = timestamp(value * _TIME_SPANS[dimension])
    return start[:10] if dimension is Dimension.DAY else f"{start[:16]}Z"
