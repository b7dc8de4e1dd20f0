"""The inbox: what waits for a person, and that person's decision."""

from dataclasses import replace
from http import HTTPStatus
from typing import NamedTuple

from sqlalchemy.ext.asyncio import AsyncConnection
from starlette.exceptions import HTTPException
from starlette.responses import Response

from runkeel.core.wire.fields import ID
from runkeel.errors import RunkeelError
from runkeel.store import listings, sent_decisions, waits
from runkeel.store.sent_decisions import Fate, SentDecision
from runkeel.store.summaries import WaitSummary
from runkeel_console import deciding
from runkeel_console.context import Notice, PageContext, not_found
from runkeel_console.inbox_list import SHOWN, InboxList
from runkeel_console.rendering import address, redirect
from runkeel_console.wait_kinds import ANY_WAIT, KINDS, kind_of
from runkeel_console.wait_view import read_wait_view

PAGE_SIZE = 30
MAX_NEWS = 10

_STATUS_BY_FATE = {Fate.OVERTAKEN: HTTPStatus.CONFLICT, Fate.REFUSED: HTTPStatus(422)}


class _News(NamedTuple):
    """A decision of the user's, of which they have not yet seen the end."""

    sent: SentDecision
    wait: WaitSummary


async def show_inbox(ctx: PageContext) -> Response:
    """Show the open waits. A wide screen also has one of them in full, at first the oldest."""
    listed = InboxList.from_query(ctx.request.url.query)
    async with ctx.snapshot() as connection:
        beside = await _wait_with_id(connection, ctx.user.tenants, ctx.query("beside") or "")
    return await _render(ctx, listed, beside, is_chosen=False)


async def show_wait(ctx: PageContext, notice: Notice | None = None) -> Response:
    """Show the wait that the address names. A wide screen also has the list."""
    wait = await _find_wait(ctx)
    return await _render(ctx, _list_beside(ctx), wait, is_chosen=True, notice=notice)


async def go_to_next(ctx: PageContext) -> Response:
    """Go from the wait that the address names to the next one that needs this user."""
    current, listed = await _find_wait(ctx), _list_beside(ctx)
    async with ctx.snapshot() as connection:
        following = await listed.next_after(connection, ctx.user, current)
        page = await listed.page(connection, ctx.user, PAGE_SIZE)
    if following is None:
        return redirect(address("/", **listed.filters, done="1"))
    if following not in page.items:
        listed = replace(listed, after=listings.cursor_before(following))
    return redirect(f"{_address_of(following.tenant, following.id, listed)}#wait")


async def settle_wait(ctx: PageContext) -> Response:
    """Send the reply in the form. If it does not take effect, show the form again and say why."""
    if "redisplay" in ctx.form:  # Going into an edit, or out of it, keeps the comment this way.
        return await show_wait(ctx)
    wait = await _find_wait(ctx)
    try:
        reply = kind_of(wait).read_reply(wait, ctx.form)
    except RunkeelError as error:
        return await show_wait(ctx, Notice(422, "Nothing was sent.", str(error)))
    if reply is None:
        raise HTTPException(400, "The form does not say what you chose.")
    fate = await deciding.send(ctx, wait, reply)
    if isinstance(fate, Notice):
        return await show_wait(ctx, fate)
    if fate in _STATUS_BY_FATE:
        page = await show_wait(ctx)
        page.status_code = _STATUS_BY_FATE[fate]
        return page
    # An edit may need other people's yes, which a new approval asks for.
    next_id = (await _find_wait(ctx)).next_approval_id if fate.took_effect else None
    return redirect(_address_of(wait.tenant, next_id or wait.id, _list_beside(ctx)))


async def dismiss_news(ctx: PageContext) -> Response:
    """Stop telling the user of the decisions that the form names."""
    async with ctx.snapshot() as connection:
        news = await _read_news(connection, ctx)
    await deciding.mark_seen(ctx, (sent for sent, _ in news if sent.command_id in ctx.form))
    return redirect(address("/", **_list_beside(ctx).values))


def _list_beside(ctx: PageContext) -> InboxList:
    return InboxList.from_query(ctx.query("list") or "")


def _address_of(tenant: str, wait_id: str, listed: InboxList) -> str:
    return address("/wait", tenant=tenant, id=wait_id, list=listed.query)


async def _find_wait(ctx: PageContext) -> WaitSummary:
    tenant, wait_id = ctx.tenant_and_id(ANY_WAIT)
    async with ctx.snapshot() as connection:
        wait = await _wait_with_id(connection, [tenant], wait_id)
    if wait is None:
        raise not_found(ANY_WAIT)
    return wait


async def _wait_with_id(
    connection: AsyncConnection, tenants: listings.Tenants, wait_id: str
) -> WaitSummary | None:
    if not ID.fullmatch(wait_id):
        return None
    matches = await listings.waits(connection, tenants, settled=None, wait_id=wait_id)
    return next(iter(matches.items), None)


async def _read_news(connection: AsyncConnection, ctx: PageContext) -> list[_News]:
    user = ctx.user
    return [
        _News(sent, wait)
        for sent in await sent_decisions.unseen_by(connection, user.name, user.tenants, MAX_NEWS)
        if (wait := await _wait_with_id(connection, user.tenants, sent.wait_id))
    ]


async def _render(
    ctx: PageContext,
    listed: InboxList,
    wait: WaitSummary | None,
    *,
    is_chosen: bool,
    notice: Notice | None = None,
) -> Response:
    async with ctx.snapshot() as connection:
        queue = await listed.page(connection, ctx.user, PAGE_SIZE)
        sent_in_queue = await sent_decisions.on_waits(connection, [each.id for each in queue.items])
        wait = wait or next(iter(queue.items), None)
        view = await read_wait_view(connection, ctx, wait.tenant, wait.id) if wait else None
        news = await _read_news(connection, ctx)
        open_by = await waits.tenants_and_agents_of_open(connection, ctx.user.tenants)
    # The page refreshes its wait by the id, so that another never slides under the pointer.
    refresh_from = address("/", **listed.values, beside=wait.id if wait else None)
    if view and is_chosen:
        refresh_from = _address_of(view.wait.tenant, view.wait.id, listed)
        told = [each for each in news if view.wait.id in (each.wait.id, each.wait.next_approval_id)]
        news = [each for each in news if each not in told]
        await deciding.mark_seen(ctx, [*view.sent, *(each.sent for each in told)])
    return await ctx.render(
        "inbox.html",
        notice=notice,
        refresh_from=refresh_from,
        listed=listed,
        queue=queue,
        sent_in_queue=sent_in_queue,
        news=news,
        view=view,
        is_chosen=is_chosen,
        reason_for_fate=deciding.reason_for_fate,
        choices_of_filters={
            "show": SHOWN,
            "kind": {topic: kind.badge.text for topic, kind in KINDS.items()},
            "tenant": {name: name for name, _ in open_by},
            "agent": {name: name for name in sorted(agent for _, agent in open_by)},
        },
    )
