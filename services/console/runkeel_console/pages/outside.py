"""What runs wait for outside runkeel: the results of deferred calls, and models that are down."""

from starlette.responses import Response

from runkeel.store import deferred_calls, outages
from runkeel_console.context import PageContext

PAGE_SIZE = 50


async def list_deferred_calls(ctx: PageContext) -> Response:
    tenants = ctx.selected_tenants()
    async with ctx.snapshot() as connection:
        by_tool = await deferred_calls.count_by_tool(connection, tenants)
        # Once a tool's last call has its result, the page shows the other tools' calls.
        tool = ctx.query("tool") if ctx.query("tool") in by_tool else None
        page = await deferred_calls.oldest_first(
            connection, tenants, tool=tool, after=ctx.query("after"), limit=PAGE_SIZE
        )
    return await ctx.render("deferred.html", page=page, by_tool=by_tool, tool=tool)


async def list_down_endpoints(ctx: PageContext) -> Response:
    async with ctx.snapshot() as connection:
        endpoints = await outages.current(connection, ctx.selected_tenants())
    return await ctx.render("endpoints.html", endpoints=endpoints)
