"""What was spent over a period: by tenant with each budget, by agent and by model."""

from collections import defaultdict
from collections.abc import Mapping

from starlette.responses import Response

from runkeel.store import usage
from runkeel.store.usage import BudgetBalance, Dimension
from runkeel_console.context import PageContext
from runkeel_console.periods import chosen_window
from runkeel_console.sums import Sum, sums_by, total_of

MOST_TENANTS = 100  # Those that spent less share a row, so that the table still adds up.


async def show_spend(ctx: PageContext) -> Response:
    window = chosen_window(ctx)
    tenants = ctx.selected_tenants()
    by = [Dimension.TENANT, Dimension.AGENT, Dimension.MODEL]
    async with ctx.snapshot() as connection:
        spent = await usage.spent(
            connection, tenants, by=by, since=window.since, until=window.until
        )
        balances = await usage.budgets(connection, tenants, window.until)

    budgets: defaultdict[str, list[BudgetBalance]] = defaultdict(list)
    for balance in balances:
        budgets[balance.tenant].append(balance)
    idle = {tenant: Sum() for tenant in budgets}
    by_tenant = _most_first(idle | sums_by(Dimension.TENANT, spent))
    others = {tenant for tenant, _ in by_tenant[MOST_TENANTS:]}
    return await ctx.render(
        "spend.html",
        window=window,
        total=total_of(spent),
        by_tenant=by_tenant[:MOST_TENANTS],
        other_tenants=len(others),
        of_others=total_of(group for group in spent if group.labels[Dimension.TENANT] in others),
        budgets=budgets,
        by_agent=_most_first(sums_by(Dimension.AGENT, spent)),
        by_model=_most_first(sums_by(Dimension.MODEL, spent)),
    )


def _most_first(sums: Mapping[str, Sum]) -> list[tuple[str, Sum]]:
    return sorted(sums.items(), key=lambda item: (-item[1].priced_usd, item[0]))
