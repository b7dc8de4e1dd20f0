"""Conversations: the list of sessions, and one session's turns in order."""

from starlette.responses import Response

from runkeel.core.wire.fields import fits_id_field
from runkeel.reports.transcripts import read_session
from runkeel.store import listings, search
from runkeel.store.paging import Page
from runkeel.store.sessions import Session
from runkeel.store.summaries import SessionSummary
from runkeel_console.context import PageContext, not_found
from runkeel_console.pages import attachments

PAGE_SIZE = 30
TURNS_ON_A_PAGE = 20


async def list_conversations(ctx: PageContext) -> Response:
    """List sessions, the most recently used first, or those with one id."""
    session_id = ctx.query("id")
    page: Page[SessionSummary] = Page([])
    async with ctx.snapshot() as connection:
        if session_id is None or fits_id_field("session_id", session_id):
            page = await listings.sessions(
                connection,
                ctx.selected_tenants(),
                session_id=session_id,
                after=ctx.query("after"),
                limit=PAGE_SIZE,
            )
        names = [(session.tenant, session.session_id) for session in page.items]
        previews = await search.latest_previews(connection, names)
    return await ctx.render("conversations.html", page=page, previews=previews)


async def show_conversation(ctx: PageContext) -> Response:
    """Show a session's latest turns, or those before the cursor `before`."""
    tenant, session_id = ctx.tenant_and_id("conversation", field="session_id")
    async with ctx.snapshot() as connection:
        found = await listings.sessions(connection, [tenant], session_id=session_id)
        if not found.items:
            raise not_found("conversation")
        transcript = await read_session(
            connection,
            Session(tenant, session_id),
            before=ctx.query("before"),
            limit=TURNS_ON_A_PAGE,
        )
        attached = {
            turn.run_id: await attachments.of_run(connection, tenant, turn.run_id)
            for turn in transcript.turns
            if turn.attachments
        }
    return await ctx.render(
        "conversation.html", session=found.items[0], transcript=transcript, attached=attached
    )
