"""The overview: runs, failures and spending over a period, and what is left of each budget."""

from decimal import Decimal

from starlette.responses import Response

from runkeel.core.status import Status
from runkeel.store import listings, outages, usage
from runkeel.store.usage import Dimension
from runkeel_console.charts import bar_chart
from runkeel_console.context import PageContext
from runkeel_console.periods import chosen_window
from runkeel_console.sums import Group, share_used, sums_by, total_of
from runkeel_console.text import money

MOST_BUDGETS = 6  # The page of spend has the others.


async def show_overview(ctx: PageContext) -> Response:
    window = chosen_window(ctx)
    span = window.period.span
    tenants = ctx.selected_tenants()
    by = [span.dimension, Dimension.AGENT]
    async with ctx.snapshot() as connection:
        ended = await usage.outcomes(
            connection,
            tenants,
            by=[*by, Dimension.STATUS, Dimension.CODE],
            since=window.since,
            until=window.until,
        )
        spent = await usage.spent(
            connection, tenants, by=by, since=window.since, until=window.until
        )
        budgets = await usage.budgets(connection, tenants, window.until)
        open_by_topic = await listings.count_open(connection, tenants)
        down = await outages.current(connection, tenants)

    groups: list[Group] = [*ended, *spent]
    by_column = sums_by(span.dimension, groups)
    starts = window.column_starts()
    labels = [start.strftime(span.label_format) for start in starts]
    columns = [by_column[start.strftime(span.key_format)] for start in starts]
    runs_series = {
        "completed": [Decimal(column.completed) for column in columns],
        "failed": [Decimal(column.failed) for column in columns],
        "cancelled": [Decimal(column.cancelled) for column in columns],
    }
    cost_series = {"spent": [column.priced_usd for column in columns]}
    failed = [group for group in ended if group.labels[Dimension.STATUS] == Status.FAILED]
    by_code = sums_by(Dimension.CODE, failed)
    return await ctx.render(
        "overview.html",
        window=window,
        total=total_of(groups),
        open_waits=sum(open_by_topic.values()),
        down=down,
        columns=list(zip(labels, columns, strict=True)),
        statuses=list(runs_series),
        runs_chart=bar_chart(
            labels, runs_series, format_value="{:,.0f}".format, least_step=Decimal(1)
        ),
        cost_chart=bar_chart(labels, cost_series, format_value=money, least_step=Decimal("0.0001")),
        failures=sorted(by_code.items(), key=lambda item: (-item[1].failed, item[0])),
        agents=sorted(sums_by(Dimension.AGENT, groups).items()),
        fullest_budgets=sorted(budgets, key=share_used, reverse=True)[:MOST_BUDGETS],
        number_of_budgets=len(budgets),
    )
