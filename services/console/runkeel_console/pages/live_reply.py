"""The reply that a run's model is writing now, as server-sent events.

A person often opens the page in the middle of a reply. `Client.follow` would show them nothing
until the step is committed, so this reads the live messages itself, and marks what it has missed.
The record comes with the page, and takes the place of this text.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from runkeel import RunkeelError
from runkeel.client.overhearing import overhearing_text
from runkeel.messages.live import TextDelta
from runkeel.store import journal, runs
from runkeel_console.context import PageContext
from runkeel_console.text import hidden_as_codes

GAP = "…"
MOST_CHARACTERS = 4000  # Each event has the whole text, so only the end of a long one is kept.
_REDRAW_SECONDS = 0.1
_CHECK_SECONDS = 3


@dataclass
class HeardText:
    """What has been heard of the latest attempt at the latest step."""

    step: int = 0
    attempt: int = 0
    end: int = 0  # The offset that the next delta should have.
    text: str = ""

    def add(self, delta: TextDelta) -> None:
        if (delta.step, delta.attempt) < (self.step, self.attempt):
            return
        if (delta.step, delta.attempt) > (self.step, self.attempt):
            self.step, self.attempt, self.end, self.text = delta.step, delta.attempt, 0, ""
        if delta.offset > self.end:
            self.text += GAP + delta.text
        else:
            self.text += delta.text[self.end - delta.offset :]
        self.end = max(self.end, delta.offset + len(delta.text))
        if len(self.text) > MOST_CHARACTERS:
            self.text = GAP + self.text[-MOST_CHARACTERS:]


async def stream_reply(ctx: PageContext) -> Response:
    async with ctx.snapshot() as connection:
        row = await ctx.find_run(connection)
        requested = None if row.finished_at else await journal.first_entry(connection, row.id)
    if requested is None or not (requested.stream and requested.request.reply_to):
        return Response(status_code=204)  # This tells a browser not to ask again.
    events = _events(ctx, row.tenant, row.run_id, requested.request.reply_to)
    await anext(events)  # So the response begins only once the console is listening.
    return StreamingResponse(
        events,
        media_type="text/event-stream",
        headers={"x-accel-buffering": "no"},  # Or nginx would hold the text back.
    )


async def _events(ctx: PageContext, tenant: str, run_id: str, token: str) -> AsyncIterator[str]:
    heard, sent = HeardText(), None
    next_check = time.monotonic() + _CHECK_SECONDS
    async with overhearing_text(ctx.client, tenant, run_id, token, heard.add):
        yield ""
        while not ctx.request.app.state.is_closing:
            if (heard.step, heard.text) != sent:
                sent = heard.step, heard.text
                event = {"step": heard.step, "text": hidden_as_codes(heard.text)}
                yield f"data: {json.dumps(event)}\n\n"
            await asyncio.sleep(_REDRAW_SECONDS)
            if time.monotonic() >= next_check:
                if not await _may_go_on(ctx, tenant, run_id):
                    return
                next_check = time.monotonic() + _CHECK_SECONDS
                yield ":\n\n"  # A proxy closes a connection that is silent for long.


async def _may_go_on(ctx: PageContext, tenant: str, run_id: str) -> bool:
    """Return whether the run is still open, and its reader still has the right to see it."""
    try:
        visitor = await ctx.request.app.state.access.identify(ctx.request)
        async with ctx.snapshot() as connection:
            row = await runs.find(connection, tenant, run_id)
    except (HTTPException, RunkeelError):  # The browser asks again, and is told why.
        return False
    return bool(visitor and visitor.user.can_see(tenant) and row and not row.finished_at)
