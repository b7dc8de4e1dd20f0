"""One run, with its files, `cancel` and `retry`."""

import re
import uuid
from decimal import Decimal

from starlette.responses import Response

from runkeel.core.jsontext import Json
from runkeel.errors import RunkeelError
from runkeel.reports.story import read_story
from runkeel.store import files, runs, search
from runkeel_console.context import Notice, PageContext, not_found
from runkeel_console.pages import attachments
from runkeel_console.rendering import address, file_response, redirect

_FIGURE = re.compile(r"[0-9]{1,15}(\.[0-9]{1,9})?")


async def show_run(ctx: PageContext, notice: Notice | None = None) -> Response:
    tenant, run_id = ctx.tenant_and_id("run")
    async with ctx.snapshot() as connection:
        story = await read_story(connection, tenant, run_id)
        if story is None:
            raise not_found("run")
        names = [(tenant, each.run_id) for each in (story, *story.descendants)]
        previews = await search.previews(connection, names)
        attached = await attachments.of_run(connection, tenant, run_id)
    return await ctx.render(
        "run.html",
        notice=notice,
        refresh_from=address("/run", tenant=tenant, id=run_id, all=ctx.query("all")),
        run=story,
        previews=previews,
        attachments=attached,
        # The id is made with the form, so that sending the form twice retries once.
        new_run_id=ctx.form.get("new_run_id") or str(uuid.uuid4()),
    )


async def cancel_run(ctx: PageContext) -> Response:
    # A `cancel` of a run that does not exist would be kept, and would end a later run of that id.
    async with ctx.snapshot() as connection:
        run = await ctx.find_run(connection)
    # The command has no `by`, so the reason carries the name.
    reason = f"cancelled by {ctx.user.name}"
    if typed_reason := ctx.form.get("reason", "").strip():
        reason += f": {typed_reason}"
    fields = {"tenant": run.tenant, "run_id": run.run_id, "reason": reason}

    async def is_cancelling() -> bool:
        async with ctx.snapshot() as connection:
            row = await runs.find(connection, run.tenant, run.run_id)
        return row is not None and row.cancelled and row.finished_at is None

    # The run ends only after its effects in flight have, and its page says which those are.
    if notice := await ctx.send("cancel", fields, has_begun=is_cancelling):
        return await show_run(ctx, notice)
    return redirect(address("/run", tenant=run.tenant, id=run.run_id))


async def retry_run(ctx: PageContext) -> Response:
    async with ctx.snapshot() as connection:
        run = await ctx.find_run(connection)
    new_run_id = ctx.form.get("new_run_id")
    try:
        limits = _limits_in(ctx.form)
    except RunkeelError as error:
        return await show_run(ctx, Notice(422, "Nothing was sent.", str(error)))
    fields = {
        "tenant": run.tenant,
        "run_id": run.run_id,
        "new_run_id": new_run_id,
        "limits": limits,
        "by": ctx.user.name,
    }
    if notice := await ctx.send("retry", fields):
        return await show_run(ctx, notice)
    return redirect(address("/run", tenant=run.tenant, id=new_run_id))


def _limits_in(form: dict[str, str]) -> Json | None:
    """Return the limit that the form raises, if it raises one. The command checks its range."""
    name, typed = form.get("limit"), form.get("limit_value", "").strip()
    if not name:
        return None
    if not _FIGURE.fullmatch(typed):
        raise RunkeelError(f"{name}: write a number, such as 20 or 0.5")
    reached = form.get("limit_reached", "")
    if _FIGURE.fullmatch(reached) and Decimal(typed) <= Decimal(reached):
        raise RunkeelError(f"{name}: give more than {reached}, or the retry fails at once")
    if name == "max_cost_usd":  # An amount is sent as text, so that it is not rounded.
        return {name: typed}
    return {name: float(typed) if "." in typed else int(typed)}


async def download_file(ctx: PageContext) -> Response:
    """Send a file of a run's workspace. A model wrote it, so it is saved and never shown."""
    path = ctx.query("path") or ""
    async with ctx.snapshot() as connection:
        run = await ctx.find_run(connection)
        content = await files.read(connection, run.id, path)
    if content is None:
        raise not_found("file")
    return file_response(content, path.rpartition("/")[2])
