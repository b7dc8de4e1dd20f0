"""The list of runs, with its search and its filters."""

from sqlalchemy.ext.asyncio import AsyncConnection
from starlette.responses import Response

from runkeel.core.wire.fields import ID
from runkeel.store import agents, listings, search
from runkeel.store.dialects import dialect_of
from runkeel.store.paging import Page
from runkeel.store.summaries import RunSummary
from runkeel_console.context import PageContext
from runkeel_console.rendering import address, redirect
from runkeel_console.run_filters import PARAMETERS, SWITCHES, RunFilters, read_filters

PAGE_SIZE = 50


async def list_runs(ctx: PageContext) -> Response:
    """List the runs that match. A search for an id finds its run whatever the filters say."""
    if run_id := ctx.query("id"):
        return await _go_to_run(ctx, run_id)
    filters = read_filters({name: ctx.query(name) for name in PARAMETERS})
    async with ctx.snapshot() as connection:
        page = await _matching_runs(ctx, connection, filters)
        named = await _runs_with_id(ctx, connection, filters.given.get("q", ""))
        runs = [] if ctx.query("after") else named
        runs = runs + [run for run in page.items if run not in named]
        previews = await search.previews(connection, [(run.tenant, run.run_id) for run in runs])
        known_agents = await agents.of_tenants(connection, ctx.user.tenants)
    return await ctx.render(
        "runs.html",
        runs=runs,
        previews=previews,
        next_cursor=page.next_cursor,
        filters=filters,
        switches=SWITCHES,
        agents=known_agents,
        statuses=listings.STATUSES,
    )


async def _go_to_run(ctx: PageContext, run_id: str) -> Response:
    """Open the one run that has an id. If there are more, or none, search for it."""
    async with ctx.snapshot() as connection:
        named = await _runs_with_id(ctx, connection, run_id)
    if len(named) == 1:
        return redirect(address("/run", tenant=named[0].tenant, id=run_id))
    return redirect(address("/runs", q=run_id))


async def _runs_with_id(
    ctx: PageContext, connection: AsyncConnection, run_id: str
) -> list[RunSummary]:
    """Return the runs with this id, of which each of the user's tenants may have one."""
    if not ID.fullmatch(run_id):
        return []
    return (await listings.runs(connection, ctx.user.tenants, run_id=run_id, limit=PAGE_SIZE)).items


async def _matching_runs(
    ctx: PageContext, connection: AsyncConnection, filters: RunFilters
) -> Page[RunSummary]:
    if not filters.can_match:
        return Page([])
    given = filters.given
    await dialect_of(connection).plan_for_values(connection)
    return await listings.runs(
        connection,
        ctx.selected_tenants(),
        agent=given.get("agent"),
        agent_version=given.get("version"),
        status=given.get("status"),
        codes=[given["code"]] if "code" in given else None,
        session_id=given.get("session"),
        batch=given.get("batch"),
        since=filters.micros("from"),
        until=filters.micros("to"),
        ended_since=filters.micros("ended_from"),
        ended_until=filters.micros("ended_to"),
        needs_person="needs_person" in given,
        failed_tool_calls="failed_tool_calls" in given,
        children="children" in given,
        retried="retried" not in given,
        dry_runs="dry_runs" not in given,
        keywords=filters.keywords,
        by_time=True,
        after=ctx.query("after"),
        limit=PAGE_SIZE,
    )
