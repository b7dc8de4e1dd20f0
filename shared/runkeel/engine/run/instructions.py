"""Asking an agent's function for one run's instructions."""

from runkeel import unexpected
from runkeel.core.entries import (
    Entry,
    InstructionsFailed,
    InstructionsWritten,
    RunStopping,
    TimePassed,
)
from runkeel.definitions.context import Retryable, ToolError
from runkeel.engine.interruptions import Interrupted
from runkeel.engine.run.checks import MAX_MESSAGE_CHARS
from runkeel.engine.run.context import RunContext
from runkeel.engine.threads import text_of

# Each run's journal holds its own copy.
MAX_INSTRUCTIONS_CHARS = 200_000
_TIMEOUT_SECONDS = 20


async def write_instructions(context: RunContext) -> Entry:
    """Return the entry for what the function gave, or for how it failed."""
    function = context.agent.declared.instructions
    assert callable(function)
    seconds = context.within_limits(_TIMEOUT_SECONDS)
    try:
        async with context.lease.interruptible(seconds):
            try:
                text = await context.worker.threads.call(function, context.tool_context())
            except Exception as error:  # In here, since it may be a `TimeoutError` of its own.
                return _after_exception(context, error)
    except Interrupted:
        return TimePassed()
    except TimeoutError as error:
        unexpected.report("the instructions function took too long", error, hook="instructions")
        return _failure(context, f"gave nothing within {seconds:.3g} s")
    if not isinstance(text, str):
        return _stop(f"the instructions function must return text, not {type(text).__name__}")
    if len(text) > MAX_INSTRUCTIONS_CHARS:
        return _stop(
            f"the instructions function returned {len(text):,} characters, "
            f"and the most is {MAX_INSTRUCTIONS_CHARS:,}"
        )
    return InstructionsWritten(text=text.strip())


def _after_exception(context: RunContext, error: Exception) -> Entry:
    """Only the text of a `ToolError` is meant to be read. Any other's may hold a secret."""
    if isinstance(error, ToolError):
        return _stop(text_of(error)[:MAX_MESSAGE_CHARS] or "the instructions function said no")
    unexpected.report("the instructions function failed", error, hook="instructions")
    asked_to_wait = error.after if isinstance(error, Retryable) else None
    return _failure(context, f"failed ({type(error).__name__})", asked_to_wait)


def _failure(context: RunContext, problem: str, at_least: float | None = None) -> Entry:
    return InstructionsFailed(
        message=f"the instructions function {problem}",
        retry_at=context.retry_time(context.run.instructions.failures, at_least),
    )


def _stop(message: str) -> RunStopping:
    return RunStopping(code="instructions_failed", message=message)
