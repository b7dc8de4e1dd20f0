"""What a `ToolError` says of its call, whether the tool raised it or one of the tool's hooks."""

from runkeel import unexpected
from runkeel.core.calls import Call
from runkeel.core.entries import ToolFinished
from runkeel.definitions.context import Fatal, ToolError
from runkeel.engine.run.results import shorten
from runkeel.engine.threads import text_of

_MAX_FATAL_CHARS = 2000


class HookFailed(ToolError):
    """A tool's hook or validator raised something unexpected or gave no clear answer."""


def report_hook(call: Call | None, hook: str, error: Exception) -> None:
    """Report an unexpected exception in some code of a tool's other than its own function."""
    tool, call_id = (call.tool, call.id) if call else (None, None)
    unexpected.report("a tool's hook failed", error, tool=tool, hook=hook, call_id=call_id)


def refusal(call: Call, error: ToolError) -> ToolFinished:
    """Return the result of a call that was refused before it ran."""
    result = call.finish("invalid", f"Error: {text_of(error)}")
    result.hook_raised = isinstance(error, HookFailed | Fatal)
    return _ending_the_run_if_fatal(call, result, error)


def failure(call: Call, error: Exception, max_chars: int) -> ToolFinished:
    """Return the result of a call whose tool has said that nothing happened."""
    result = call.finish("failed", shorten(f"Error: {text_of(error)}", max_chars))
    return _ending_the_run_if_fatal(call, result, error)


def fatal_text(call: Call, error: Exception) -> str | None:
    """Return the message with which the run is to fail, or None if the error is no `Fatal`."""
    if not isinstance(error, Fatal):
        return None
    return shorten(text_of(error), _MAX_FATAL_CHARS) or f"{call.tool} cannot go on"


def _ending_the_run_if_fatal(call: Call, result: ToolFinished, error: Exception) -> ToolFinished:
    result.fatal = fatal_text(call, error)
    result.provisional = result.fatal is not None
    return result
