"""The inbox: what waits for a person, and that person's decision."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runkeel.errors import RunkeelError
from runkeel.reports.moments import Moment
from runkeel.reports.replies import settling_command
from runkeel.reports.story import read_story
from runkeel.store import listings
from runkeel.store.summaries import WaitSummary
from runkeel_console.context import Notice, PageContext, not_found
from runkeel_console.rendering import address, redirect
from runkeel_console.wait_kinds import kind_of

PAGE_SIZE = 30
_ANY_WAIT = "approval, question or unknown outcome"


async def show_inbox(ctx: PageContext) -> Response:
    """Show the open waits, with the oldest one in full."""
    return await _render_inbox(ctx, chosen=None)


async def show_wait(ctx: PageContext) -> Response:
    """Show the open waits, with the one that the address names in full."""
    return await _render_inbox(ctx, chosen=await _find_wait(ctx))


async def settle_wait(ctx: PageContext) -> Response:
    """Send the reply in the form. If it does not take effect, show the wait again and say why."""
    wait = await _find_wait(ctx)
    if notice := await _send_reply(ctx, wait):
        # It is read again, because somebody else may have settled it.
        return await _render_inbox(ctx, chosen=await _find_wait(ctx), notice=notice)
    next_id = (await _find_wait(ctx)).next_approval_id  # An edit may need other people's yes.
    return redirect(address("/wait", tenant=wait.tenant, id=next_id or wait.id, sent="1"))


async def _send_reply(ctx: PageContext, wait: WaitSummary) -> Notice | None:
    try:
        reply = kind_of(wait).read_reply(wait, ctx.form)
    except RunkeelError as error:
        return Notice(422, "Nothing was sent.", str(error))
    if reply is None:
        raise HTTPException(400, "The form does not say what you chose.")
    command = settling_command(wait, reply, by=ctx.user.name)
    return await ctx.send(command.name, command.fields)


async def _find_wait(ctx: PageContext) -> WaitSummary:
    tenant, wait_id = ctx.tenant_and_id(_ANY_WAIT)
    async with ctx.snapshot() as connection:
        matches = await listings.waits(connection, [tenant], settled=None, wait_id=wait_id)
    if not matches.items:
        raise not_found(_ANY_WAIT)
    return matches.items[0]


async def _render_inbox(
    ctx: PageContext, *, chosen: WaitSummary | None, notice: Notice | None = None
) -> Response:
    after = ctx.query("after")
    story = None
    async with ctx.snapshot() as connection:
        queue = await listings.waits(connection, ctx.user.tenants, after=after, limit=PAGE_SIZE)
        wait = chosen or next(iter(queue.items), None)
        if wait:
            story = await read_story(connection, wait.tenant, wait.child_run_id or wait.run_id)
    if wait is None:
        return await ctx.render("inbox.html", wait=None, after=after)
    kind = kind_of(wait)
    return await ctx.render(
        "inbox.html",
        notice=notice,
        # The page refreshes this wait by its id, so another never slides under the pointer.
        refresh_from=address(
            "/wait", tenant=wait.tenant, id=wait.id, after=after, sent=ctx.query("sent")
        ),
        queue=queue,
        after=after,
        wait=wait,
        is_chosen=chosen is not None,
        kind=kind,
        fields=kind.fields(wait),
        editing=kind.is_editable and ctx.query("edit") is not None,
        run=story,
        lead_up=_lead_up_to(wait, story.timeline) if story else [],
    )


def _lead_up_to(wait: WaitSummary, timeline: list[Moment]) -> list[Moment]:
    """Return the moments before a wait was opened, but for its own call, which the form shows."""
    for index, opened in enumerate(timeline):
        if opened.wait_id == wait.id:
            return [
                moment
                for moment in timeline[:index]
                if not (moment.kind == "call" and moment.call == opened.call)
            ]
    return []
