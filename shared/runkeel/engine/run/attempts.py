"""One attempt at a tool call: running the user's function, and reading what came of it."""

import time

import structlog

from runkeel import failpoints
from runkeel.core.calls import Call
from runkeel.core.entries import ToolAttemptFailed, ToolFinished
from runkeel.core.jsontext import Json
from runkeel.definitions.context import Hook, Retryable, ToolContext, ToolError
from runkeel.engine.lease import Interrupted
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.results import result_text, shorten
from runkeel.errors import error_location

log = structlog.get_logger()

_MAX_RETRYABLE_CHARS = 2000


async def attempt(
    context: RunContext, call: Call, function: Hook, ctx: ToolContext, arguments: Json
) -> ToolFinished:
    """Run a tool, or its `simulate`, and return its result. Raises whatever the function does."""
    tool = context.agent.tools[call.tool]
    began = time.monotonic()
    failpoints.reach("tool.before")
    value = await context.worker.threads.call(function, ctx, arguments)
    failpoints.reach("tool.after")
    result = call.finish("done", result_text(value, tool.max_result_chars))
    result.seconds = round(time.monotonic() - began, 4)
    _add_state_change(context, result, tool.effect, ctx)
    return result


def entry_for_error(
    context: RunContext, call: Call, error: Exception, timeout_seconds: float
) -> ToolFinished | ToolAttemptFailed:
    """Return what an exception means: `ToolError` is a result, and any other a failed attempt."""
    tool = context.agent.tools[call.tool]
    if isinstance(error, ToolError):
        return call.finish("failed", shorten(f"Error: {error}", tool.max_result_chars))
    if isinstance(error, Interrupted):
        return ToolAttemptFailed(call_id=call.id, reason="cut_off")
    failed = ToolAttemptFailed(
        call_id=call.id, reason="exception", retry_at=context.retry_time(call.attempts.failures)
    )
    if isinstance(error, Retryable):
        failed.reason = "retryable"
        failed.message = shorten(str(error), _MAX_RETRYABLE_CHARS)
    elif isinstance(error, TimeoutError):
        failed.reason = "timeout"
        failed.message = f"the tool timed out (limit {timeout_seconds:.3g} s)"
    else:
        # The exception's own text may hold a secret, so neither the model nor the log gets it.
        log.error("a tool raised an exception", tool=tool.name, error=error_location(error))
        failed.message = f"the tool failed unexpectedly ({type(error).__name__})"
    return failed


def _add_state_change(
    context: RunContext, result: ToolFinished, effect: str, ctx: ToolContext
) -> None:
    schema = context.agent.state
    if schema is None or "state" not in vars(ctx):  # The function never looked at the state.
        return
    try:
        result.state = schema.changes(context.run.notes.state, ctx.state) or None
    except ToolError as error:
        if effect in ("read", "transactional"):
            raise
        # The effect has happened, so the call cannot be called a failure.
        result.content += f"\n[This took effect, but the state was not changed: {error}]"
    if result.state and effect == "read":
        raise ToolError("a read tool may not change the state")
