"""Batches: the latest ones with how far each has come, and one in full."""

import shlex

from starlette.responses import Response

from runkeel.store import batches
from runkeel.store.batches import BatchName, BatchTotals
from runkeel_console.context import PageContext, not_found

PAGE_SIZE = 20
# A larger batch is added up only on its own page, so that the list stays quick.
MOST_RUNS_IN_THE_LIST = 20_000


async def list_batches(ctx: PageContext) -> Response:
    rows: list[tuple[BatchName, BatchTotals | None]] = []
    async with ctx.snapshot() as connection:
        page = await batches.latest_first(
            connection, ctx.selected_tenants(), after=ctx.query("after"), limit=PAGE_SIZE
        )
        for name in page.items:
            if await batches.has_more_runs_than(connection, name, MOST_RUNS_IN_THE_LIST):
                rows.append((name, None))
            else:
                rows.append((name, await batches.totals(connection, [name.tenant], name.batch)))
    return await ctx.render(
        "batches.html", rows=rows, next_cursor=page.next_cursor, most_runs=MOST_RUNS_IN_THE_LIST
    )


async def show_batch(ctx: PageContext) -> Response:
    tenant, batch = ctx.tenant_and_id("batch")
    async with ctx.snapshot() as connection:
        totals = await batches.totals(connection, [tenant], batch)
    if not totals.runs:
        raise not_found("batch")
    flags = shlex.join([f"--batch={batch}", f"--tenant={tenant}"])
    return await ctx.render("batch.html", tenant=tenant, totals=totals, flags=flags)
