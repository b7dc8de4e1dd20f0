"""One attempt at a tool call: running the user's function, and reading what came of it."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from runkeel import failpoints, unexpected
from runkeel.core.calls import Call
from runkeel.core.entries import ToolAttemptFailed, ToolFinished
from runkeel.core.jsontext import Json
from runkeel.definitions.context import Hook, Retryable, ToolContext, ToolError
from runkeel.definitions.later import Deferred, Sleep
from runkeel.engine.interruptions import Interrupted
from runkeel.engine.run import tool_errors
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.finishing import keep_state_change, state_change
from runkeel.engine.run.postponing import Returned
from runkeel.engine.run.results import read_result, reading_its_result, shorten
from runkeel.engine.threads import text_of
from runkeel.errors import DefinitionError

_MAX_RETRYABLE_CHARS = 2000


async def attempt(
    context: RunContext,
    call: Call,
    function: Hook,
    ctx: ToolContext,
    arguments: Json,
    on_stray: Callable[[Future[Any]], None] | None = None,
) -> Returned:
    """Run a tool, or its `simulate`, and read what it returns. Raises whatever it raises."""
    tool = context.agent.tools[call.tool]
    began = time.monotonic()
    failpoints.reach("tool.before")
    function = reading_its_result(function, tool.max_result_chars)
    run = partial(context.worker.threads.call, function, ctx, arguments)
    place = context.places.get(call.id)
    with context.reporter.tool_running(call, ctx):
        value = await (place.use(run, on_stray) if place else run(on_stray=on_stray))
    # An async tool's result is read here on the event loop, where no timer can interrupt it.
    text = read_result(value, tool.max_result_chars, deadline=began + tool.seconds)
    failpoints.reach("tool.after")
    result = call.finish("done", text)
    result.seconds = round(time.monotonic() - began, 4)
    schema, state = context.agent.state, context.run.notes.state
    if tool.effect in ("read", "transactional"):
        # Nothing has happened yet, so a change that is not allowed can still fail the call.
        result.state = state_change(schema, state, ctx) or None
        if result.state and tool.effect == "read":
            raise ToolError("a read tool may not change the state")
    else:
        keep_state_change(schema, state, ctx, result)
    return Returned(result, value if isinstance(value, Deferred | Sleep) else None)


def entry_for_error(
    context: RunContext, call: Call, error: Exception, timeout_seconds: float
) -> ToolFinished | ToolAttemptFailed:
    """Return what an exception means: `ToolError` is a result, and any other a failed attempt."""
    tool = context.agent.tools[call.tool]
    if isinstance(error, ToolError):
        return tool_errors.failure(call, error, tool.max_result_chars)
    if isinstance(error, Interrupted):
        return ToolAttemptFailed(call_id=call.id, reason="cut_off")
    failed = ToolAttemptFailed(
        call_id=call.id, reason="exception", retry_at=context.retry_time(call.attempts.failures)
    )
    if isinstance(error, Retryable):
        failed.reason = "retryable"
        failed.message = shorten(text_of(error), _MAX_RETRYABLE_CHARS)
    elif isinstance(error, TimeoutError):
        unexpected.report("a tool timed out", error, tool=tool.name, call_id=call.id)
        failed.reason = "timeout"
        failed.message = f"the tool timed out (limit {timeout_seconds:.3g} s)"
    else:
        unexpected.report("a tool raised an exception", error, tool=tool.name, call_id=call.id)
        # The exception's own text may hold a secret, so neither the model nor the journal gets it.
        failed.message = f"the tool failed unexpectedly ({type(error).__name__})"
        if isinstance(error, DefinitionError):  # Such as a bad `Sleep`. Its text is runkeel's own.
            failed.message += f": {shorten(text_of(error), _MAX_RETRYABLE_CHARS)}"
    return failed
