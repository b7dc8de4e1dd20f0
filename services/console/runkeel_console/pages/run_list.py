"""The list of runs, with its search and its filters."""

from datetime import UTC, date, datetime, time

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runkeel.core.times import SECOND, micros
from runkeel.core.wire.fields import ID
from runkeel.store import agents, listings
from runkeel.store.paging import Page
from runkeel.store.summaries import RunSummary
from runkeel_console.context import PageContext
from runkeel_console.rendering import address, redirect

PAGE_SIZE = 50
_FILTERS = ("id", "tenant", "agent", "version", "status", "from", "to")
_DAY = 86_400 * SECOND


async def list_runs(ctx: PageContext) -> Response:
    """List the runs that match the filters. An id finds its run whatever the other filters say."""
    if run_id := ctx.query("id"):
        page = await _runs_with_id(ctx, run_id)
        if len(page.items) == 1:
            return redirect(address("/run", tenant=page.items[0].tenant, id=run_id))
    else:
        page = await _filtered_runs(ctx)
    async with ctx.snapshot() as connection:
        known_agents = await agents.of_tenants(connection, ctx.user.tenants)
    return await ctx.render(
        "runs.html",
        page=page,
        filters={name: ctx.query(name) for name in _FILTERS},
        agents=known_agents,
        statuses=listings.STATUSES,
    )


async def _runs_with_id(ctx: PageContext, run_id: str) -> Page[RunSummary]:
    """Return the runs with this id, of which each of the user's tenants may have one."""
    if not ID.fullmatch(run_id):
        return Page([])
    async with ctx.snapshot() as connection:
        return await listings.runs(
            connection, ctx.user.tenants, run_id=run_id, after=ctx.query("after"), limit=PAGE_SIZE
        )


async def _filtered_runs(ctx: PageContext) -> Page[RunSummary]:
    last_day = _start_of_day(ctx.query("to"))
    agent, version = ctx.query("agent"), ctx.query("version")
    if not all(ID.fullmatch(name) for name in (agent, version) if name):
        return Page([])
    async with ctx.snapshot() as connection:
        return await listings.runs(
            connection,
            ctx.selected_tenants(),
            agent=agent,
            agent_version=version,
            status=ctx.query("status"),
            since=_start_of_day(ctx.query("from")),
            until=None if last_day is None else last_day + _DAY,
            after=ctx.query("after"),
            limit=PAGE_SIZE,
        )


def _start_of_day(text: str | None) -> int | None:
    """Return the start of a date in UTC, in microseconds."""
    if text is None:
        return None
    try:
        return micros(datetime.combine(date.fromisoformat(text), time(), UTC))
    except ValueError:
        raise HTTPException(400, "A date is written as 2030-01-31.") from None
