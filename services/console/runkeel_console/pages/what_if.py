"""Starting a what-if of a run, and reading the two side by side."""

import uuid

from sqlalchemy.ext.asyncio import AsyncConnection
from starlette.exceptions import HTTPException
from starlette.responses import Response

from runkeel.core.entries import Entry, HandedOver
from runkeel.core.what_if import starting_points
from runkeel.reports.comparison import read_comparison
from runkeel.reports.story import read_story
from runkeel.reports.timeline import retell
from runkeel.store import damage, listings, served_versions, what_ifs
from runkeel.store.rows import RunRow
from runkeel.store.served_versions import ServedVersion
from runkeel_console.context import Notice, PageContext, not_found
from runkeel_console.rendering import address, redirect

_LISTED_WHAT_IFS = 20


async def show_form(ctx: PageContext, notice: Notice | None = None) -> Response:
    """Offer each step that a run can go on from, and list the what-ifs that it has had."""
    async with ctx.snapshot() as connection:
        row = await ctx.find_run(connection)
        entries = await damage.readable_entries(connection, row.id)
        versions = await _versions_on_offer(connection, row, entries)
        earlier = await what_ifs.of_run(connection, row, _LISTED_WHAT_IFS)
    run, timeline = retell(entries)
    if original := row.what_if_of or run.what_if_of:
        return redirect(address("/whatif", tenant=row.tenant, id=original))
    tools: dict[int, list[str]] = {step: [] for step in range(1, len(starting_points(entries)) + 1)}
    for moment in timeline:
        if moment.kind == "call" and moment.tool:
            tools[moment.step].append(moment.tool)
    return await ctx.render(
        "what_if.html",
        notice=notice,
        refresh_from=address("/whatif", tenant=row.tenant, id=row.run_id),
        run=listings.run_summary(row),
        tools_by_step=tools,
        versions=versions,
        earlier=[listings.run_summary(each) for each in earlier],
        # The id is made with the form, so that sending the form twice pays for one what-if.
        new_run_id=ctx.form.get("new_run_id") or str(uuid.uuid4()),
    )


async def start_what_if(ctx: PageContext) -> Response:
    async with ctx.snapshot() as connection:
        row = await ctx.find_run(connection)
    step, new_run_id = ctx.form.get("step", ""), ctx.form.get("new_run_id")
    if not (step.isascii() and step.isdigit() and len(step) < 10):
        raise HTTPException(400, "A step is a whole number from 1.")
    fields = {
        "tenant": row.tenant,
        "run_id": row.run_id,
        "new_run_id": new_run_id,
        "step": int(step),
        "agent_version": ctx.form.get("agent_version") or None,
        "by": ctx.user.name,
    }
    if notice := await ctx.send("what_if", fields):
        return await show_form(ctx, notice)
    return redirect(address("/compare", tenant=row.tenant, id=new_run_id))


async def show_comparison(ctx: PageContext) -> Response:
    tenant, run_id = ctx.tenant_and_id("what-if")
    async with ctx.snapshot() as connection:
        story = await read_story(connection, tenant, run_id)
        if story is None or story.what_if_of is None:
            raise not_found("what-if")
        comparison = await read_comparison(connection, story)
    return await ctx.render("comparison.html", comparison=comparison)


async def _versions_on_offer(
    connection: AsyncConnection, row: RunRow, entries: list[Entry]
) -> list[ServedVersion]:
    """Return the versions, other than the defaults, of the agents that have had the run."""
    agents = {row.agent, *(entry.agent for entry in entries if isinstance(entry, HandedOver))}
    served = await served_versions.read(connection)
    return [each for each in served if each.agent in agents and each.share is not None]
