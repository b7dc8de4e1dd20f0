"""The overview: runs, failures and spending over a period, and what is left of each budget."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runkeel.core.status import FINISHED, Status
from runkeel.core.times import EPOCH, SECOND
from runkeel.store import usage
from runkeel.store.usage import Dimension, EndedRuns, Spending
from runkeel_console.charts import bar_chart
from runkeel_console.context import PageContext
from runkeel_console.text import money


class ColumnSpan(NamedTuple):
    """The length of time that one column of a chart stands for."""

    dimension: Dimension
    microseconds: int
    key_format: str  # How `usage` labels the column's group.
    label_format: str  # How the chart labels the column.


class Period(NamedTuple):
    """A length of time that the overview can cover, up to now."""

    title: str
    span: ColumnSpan
    columns: int


_HOUR = ColumnSpan(Dimension.HOUR, 3600 * SECOND, "%Y-%m-%dT%H:00Z", "%H:00")
_DAY = ColumnSpan(Dimension.DAY, 86_400 * SECOND, "%Y-%m-%d", "%b %d")
PERIODS = {
    "day": Period("24 hours", _HOUR, columns=24),
    "week": Period("7 days", _DAY, columns=7),
    "month": Period("30 days", _DAY, columns=30),
}


async def show_overview(ctx: PageContext) -> Response:
    period_name = ctx.query("period") or "day"
    period = PERIODS.get(period_name)
    if period is None:
        raise HTTPException(400, f"A period is one of: {', '.join(PERIODS)}.")
    span = period.span
    now = ctx.db.clock()
    start_of_last_column = now - now % span.microseconds
    since = start_of_last_column - (period.columns - 1) * span.microseconds
    tenants = ctx.selected_tenants()
    by_column_and_agent = [span.dimension, Dimension.AGENT]
    async with ctx.snapshot() as connection:
        by_outcome_too = [*by_column_and_agent, Dimension.STATUS, Dimension.CODE]
        ended = await usage.outcomes(connection, tenants, by=by_outcome_too, since=since)
        spent = await usage.spent(connection, tenants, by=by_column_and_agent, since=since)
        budgets = await usage.budgets(connection, tenants, now)

    starts = [
        EPOCH + timedelta(microseconds=since + index * span.microseconds)
        for index in range(period.columns)
    ]
    keys = [start.strftime(span.key_format) for start in starts]
    labels = [start.strftime(span.label_format) for start in starts]
    runs_series = {}
    for status in FINISHED:
        runs_by_key = _count_runs(_with_status(ended, status), span.dimension)
        runs_series[status.value] = [runs_by_key[key] for key in keys]
    cost_by_key = _sum_costs(spent, span.dimension)
    cost_series = [cost_by_key[key] for key in keys]
    failed = _with_status(ended, Status.FAILED)
    runs_by_agent = _count_runs(ended, Dimension.AGENT)
    cost_by_agent = _sum_costs(spent, Dimension.AGENT)
    return await ctx.render(
        "overview.html",
        periods=PERIODS,
        period_name=period_name,
        period=period,
        labels=labels,
        runs_series=runs_series,
        cost_series=cost_series,
        runs_chart=bar_chart(
            labels, runs_series, format_value="{:,.0f}".format, least_step=Decimal(1)
        ),
        cost_chart=bar_chart(
            labels, {"spent": cost_series}, format_value=money, least_step=Decimal("0.0001")
        ),
        failures_by_code=Counter(_count_runs(failed, Dimension.CODE)).most_common(),
        agents=sorted({*runs_by_agent, *cost_by_agent}),
        runs_by_agent=runs_by_agent,
        failures_by_agent=_count_runs(failed, Dimension.AGENT),
        cost_by_agent=cost_by_agent,
        unpriced_calls=sum(group.unpriced_calls for group in spent),
        estimated_calls=sum(group.estimated_calls for group in spent),
        budgets=budgets,
    )


def _with_status(groups: Iterable[EndedRuns], status: Status) -> list[EndedRuns]:
    return [group for group in groups if group.labels[Dimension.STATUS] == status]


def _count_runs(groups: Iterable[EndedRuns], by: Dimension) -> defaultdict[str, Decimal]:
    counts: defaultdict[str, Decimal] = defaultdict(Decimal)
    for group in groups:
        counts[group.labels[by]] += group.runs
    return counts


def _sum_costs(groups: Iterable[Spending], by: Dimension) -> defaultdict[str, Decimal]:
    costs: defaultdict[str, Decimal] = defaultdict(Decimal)
    for group in groups:
        costs[group.labels[by]] += Decimal(group.cost_usd or 0)
    return costs
