"""Putting the content of uploads into a prompt, for the length of one model call."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from runkeel.core.entries import TimePassed
from runkeel.core.limits import MAX_SECONDS
from runkeel.core.refused_history import offered_messages
from runkeel.core.transcript import Message
from runkeel.core.uploads import fill_in, messages_to_fill, uploads_in
from runkeel.engine.interruptions import Interrupted
from runkeel.engine.run.context import RunContext


@asynccontextmanager
async def filled_messages(context: RunContext) -> AsyncIterator[Mapping[int, Message] | None]:
    """Yield copies of the messages whose uploads are to be sent, with the content, by index.

    The transcript itself never holds any. Yield None if the call is not to be made after all,
    because the run was stopped, or the worker was, while it waited for room in memory.
    """
    run, contents = context.run, context.worker.uploads
    messages = offered_messages(run.transcript)
    sizes = await contents.sizes(run.tenant, uploads_in(messages))
    messages = messages_to_fill(messages, sizes)
    urls = uploads_in(messages)
    size = sum(sizes[url] for url in urls)
    if not await _take_room(context, size):
        context.note(TimePassed())
        yield None
        return
    try:
        found = await contents.read(run.tenant, urls)
        filled_copies = fill_in(messages, found)
        yield None if context.worker.draining else filled_copies
    finally:
        contents.free_room(size)


async def _take_room(context: RunContext, size: int) -> bool:
    """Return True with room for so many bytes, or False if the run is cancelled or out of time."""
    contents = context.worker.uploads
    if not contents.has_room(size):
        await context.recorder.flush()  # The last reply was paid for, and this may take a while.
    with suppress(TimeoutError, Interrupted):
        async with context.lease.interruptible(context.within_limits(MAX_SECONDS)):
            await contents.take_room(size)
        return True
    return False
