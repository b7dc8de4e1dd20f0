"""Getting calls past their tool's `rate` and `max_concurrency`.

A call never waits here. It gets a place at once, or it is noted as delayed and its run gives up its
slot. When the run is woken it goes through `next_action` again, so guards are still asked last.
"""

import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

from runkeel.core.calls import Call
from runkeel.core.entries import RunResumed, ToolAttemptFailed, ToolCallDelayed
from runkeel.core.tool_limits import ToolLimit
from runkeel.definitions.context import Retryable
from runkeel.engine.run.context import RunContext


def admitted(context: RunContext, calls: list[Call]) -> AbstractAsyncContextManager[list[Call]]:
    """Yield the calls that may begin now. Their places are in `context.places` until the end."""
    limited: dict[ToolLimit, list[str]] = {}
    for call in calls:
        if limit := context.agent.tools[call.tool].limit:
            limited.setdefault(limit, []).append(call.id)
    return _with_places(context, calls, limited) if limited else nullcontext(calls)


@asynccontextmanager
async def _with_places(
    context: RunContext, calls: list[Call], limited: dict[ToolLimit, list[str]]
) -> AsyncIterator[list[Call]]:
    began = time.monotonic()
    try:
        for limit, ids in limited.items():
            context.places |= await context.worker.places.take(context.lease, limit, ids)
        await context.recorder.confirm_ownership()
        if was_held_up(context, since=began):
            context.note(RunResumed(reason="delay"))  # So the guards are asked again.
            yield []
        else:
            delayed = [
                each for ids in limited.values() for each in ids if each not in context.places
            ]
            context.note(*(ToolCallDelayed(call_id=each) for each in delayed))
            yield [call for call in calls if call.id not in delayed]
    finally:
        for place in context.places.values():
            place.release_if_unused()
        context.places.clear()


async def still_admitted(context: RunContext, call: Call) -> bool:
    """Return whether a call whose start has been committed may run. If not, note its failure.

    An outage or a stall during that commit may have cost it its place.
    """
    place = context.places.get(call.id)
    if place is None or place.fresh:
        return True
    if await context.worker.places.take_again(context.lease, call.id, place):
        await context.recorder.confirm_ownership()
        return True
    problem = "the worker was held up, and the call lost its turn before it began"
    context.note(ToolAttemptFailed(call_id=call.id, reason="retryable", message=problem))
    return False


def note_any_pause(context: RunContext, call: Call, error: BaseException) -> None:
    """Put a call's next attempt off, if it has raised `Retryable` with `after`."""
    if isinstance(error, Retryable) and error.after is not None:
        until = context.retry_time(0, at_least=error.after)
        context.note(ToolCallDelayed(call_id=call.id, until=until))


def was_held_up(context: RunContext, since: float) -> bool:
    """Return whether an outage or a stall came in between. `since` is on the monotonic clock."""
    any_lapsed = not all(place.fresh for place in context.places.values())
    return any_lapsed or context.worker.db.failed_at > since
