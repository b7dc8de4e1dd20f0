"""The list of runs, and one run with its files, `cancel` and `retry`."""

import uuid
from datetime import UTC, date, datetime, time
from typing import NamedTuple
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runkeel.core.times import SECOND, micros
from runkeel.core.wire.fields import ID
from runkeel.reports.story import read_story
from runkeel.store import agents, files, listings, runs
from runkeel.store.paging import Page
from runkeel.store.summaries import RunSummary
from runkeel_console.context import Notice, PageContext, not_found
from runkeel_console.rendering import address, redirect

PAGE_SIZE = 50
_FILTERS = ("id", "tenant", "agent", "status", "from", "to")
_DAY = 86_400 * SECOND


class _FoundRun(NamedTuple):
    """The run that a page's address names."""

    tenant: str
    run_id: str
    row_id: int


async def list_runs(ctx: PageContext) -> Response:
    """List the runs that match the filters. An id finds its run whatever the other filters say."""
    if run_id := ctx.query("id"):
        page = await _runs_with_id(ctx, run_id)
        if len(page.items) == 1:
            return redirect(address("/run", tenant=page.items[0].tenant, id=run_id))
    else:
        page = await _filtered_runs(ctx)
    async with ctx.snapshot() as connection:
        known_agents = list(await agents.priced(connection))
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
    agent = ctx.query("agent")
    if agent and not ID.fullmatch(agent):
        return Page([])
    async with ctx.snapshot() as connection:
        return await listings.runs(
            connection,
            ctx.selected_tenants(),
            agent=agent,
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


async def show_run(ctx: PageContext, notice: Notice | None = None) -> Response:
    tenant, run_id = ctx.tenant_and_id("run")
    async with ctx.snapshot() as connection:
        story = await read_story(connection, tenant, run_id)
    if story is None:
        raise not_found("run")
    return await ctx.render(
        "run.html",
        notice=notice,
        refresh_from=address("/run", tenant=tenant, id=run_id, all=ctx.query("all")),
        run=story,
        # The id is made with the form, so that sending the form twice retries once.
        new_run_id=ctx.form.get("new_run_id") or str(uuid.uuid4()),
    )


async def cancel_run(ctx: PageContext) -> Response:
    # A `cancel` of a run that does not exist would be kept, and would end a later run of that id.
    run = await _find_run(ctx)
    # The command has no `by`, so the reason carries the name.
    reason = f"cancelled by {ctx.user.name}"
    if typed_reason := ctx.form.get("reason", "").strip():
        reason += f": {typed_reason}"
    fields = {"tenant": run.tenant, "run_id": run.run_id, "reason": reason}
    if notice := await ctx.send("cancel", fields):
        return await show_run(ctx, notice)
    return redirect(address("/run", tenant=run.tenant, id=run.run_id))


async def retry_run(ctx: PageContext) -> Response:
    run = await _find_run(ctx)
    new_run_id = ctx.form.get("new_run_id")
    fields = {
        "tenant": run.tenant,
        "run_id": run.run_id,
        "new_run_id": new_run_id,
        "by": ctx.user.name,
    }
    if notice := await ctx.send("retry", fields):
        return await show_run(ctx, notice)
    return redirect(address("/run", tenant=run.tenant, id=new_run_id))


async def download_file(ctx: PageContext) -> Response:
    """Send a file of a run's workspace. A model wrote it, so it is saved and never shown."""
    run = await _find_run(ctx)
    path = ctx.query("path") or ""
    async with ctx.snapshot() as connection:
        content = await files.read(connection, run.row_id, path)
    if content is None:
        raise not_found("file")
    file_name = quote(path.rpartition("/")[2], safe="")
    headers = {
        "content-disposition": f"attachment; filename*=UTF-8''{file_name}",
        "content-security-policy": "default-src 'none'; sandbox",
    }
    return Response(content, headers=headers, media_type="application/octet-stream")


async def _find_run(ctx: PageContext) -> _FoundRun:
    tenant, run_id = ctx.tenant_and_id("run")
    async with ctx.snapshot() as connection:
        row = await runs.find(connection, tenant, run_id)
    if row is None:
        raise not_found("run")
    return _FoundRun(tenant, run_id, row_id=row.id)
