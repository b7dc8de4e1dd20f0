"""Schedules: the list, and one with its record, `pause`, `resume` and `trigger`."""

import uuid

from starlette.responses import Response

from runkeel.core.schedules import ScheduleKey
from runkeel.store import schedule_listings
from runkeel_console.context import Notice, PageContext, not_found
from runkeel_console.rendering import address, redirect

SHOWN_RECORDS = 50


async def list_schedules(ctx: PageContext) -> Response:
    async with ctx.snapshot() as connection:
        schedules = await schedule_listings.summaries(connection, ctx.selected_tenants())
    return await ctx.render("schedules.html", schedules=schedules)


async def show_schedule(ctx: PageContext, notice: Notice | None = None) -> Response:
    tenant, name = ctx.tenant_and_id("schedule")
    async with ctx.snapshot() as connection:
        found = await schedule_listings.summaries(connection, [tenant], name=name)
        key = ScheduleKey(tenant, name)
        record = await schedule_listings.history(connection, key, SHOWN_RECORDS)
    if not found:
        raise not_found("schedule")
    return await ctx.render(
        "schedule.html",
        notice=notice,
        schedule=found[0],
        record=record[::-1],
        is_record_cut=len(record) == SHOWN_RECORDS,
        # The id is made with the form, so that sending the form twice starts one run.
        new_run_id=ctx.form.get("run_id") or str(uuid.uuid4()),
    )


async def change_schedule(ctx: PageContext) -> Response:
    """Pause, resume or trigger a schedule. A trigger leads on to its run."""
    tenant, name = ctx.tenant_and_id("schedule")
    run_id = ctx.form.get("run_id")
    fields = {
        "tenant": tenant,
        "schedule": name,
        "action": ctx.form.get("action"),
        "run_id": run_id,
        "reason": ctx.form.get("reason", "").strip() or None,
        "by": ctx.user.name,
    }
    if notice := await ctx.send("schedule", fields):
        return await show_schedule(ctx, notice)
    if run_id:
        return redirect(address("/run", tenant=tenant, id=run_id))
    return redirect(address("/schedule", tenant=tenant, id=name))
