"""The one value of a call's arguments, which the approver, the hooks, the hashes and the tool get.

It is parsed once, and kept for as long as this worker has the run. A later owner makes it again
from the journal, and refuses the call if that gives anything but what was shown.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from runkeel.core import jsontext
from runkeel.core.calls import Call
from runkeel.core.jsontext import Json, digest, dumps
from runkeel.definitions.arguments.base import ParsedArguments
from runkeel.definitions.arguments.editing import apply_edit
from runkeel.definitions.arguments.reading import read, read_values
from runkeel.definitions.arguments.released import as_released, restore_released
from runkeel.definitions.arguments.restoring import restore
from runkeel.definitions.context import Hook, ToolError
from runkeel.definitions.tool import Tool
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.tool_errors import HookFailed, report_hook
from runkeel.engine.threads import users_code

# An approval shows all of a call's arguments, so they must fit in an event.
MAX_ARGUMENT_BYTES = 256 * 1024


def parse_new_call(context: RunContext, call: Call) -> ParsedArguments:
    """Return the arguments that the model wrote, or raise `ToolError`."""
    with _running_validators(call):
        parsed = read(context.agent.tools[call.tool].arguments, _written(context, call))
    return _kept(context, call, _within_size(parsed))


def parse_edit(context: RunContext, call: Call, edit: Json) -> ParsedArguments:
    """Return a validated call's arguments after an approver's edit, or raise `ToolError`."""
    before = cleared_arguments(context, call)
    with _running_validators(call):
        parsed = apply_edit(context.agent.tools[call.tool].arguments, before, edit)
    return _kept(context, call, _within_size(parsed))


def values_for(context: RunContext, call: Call) -> Json:
    """Return the values for one attempt or one hook, which may change them."""
    if call.clearance.arguments is not None:
        return copy_of(cleared_arguments(context, call))
    with _running_validators(call):  # A plain read, or one of runkeel's own tools.
        return read_values(context.agent.tools[call.tool].arguments, _written(context, call))


def copy_of(arguments: ParsedArguments) -> Json:
    with _running_validators(None):
        return arguments.copy_of_values()


def cleared_arguments(context: RunContext, call: Call) -> ParsedArguments:
    """Return the arguments that a call was validated or approved with, or raise `ToolError`."""
    kept = context.parsed_arguments.get(call.id)
    # Not `==`: an edit that was refused may differ only in a secret, which is masked.
    if kept and kept.shown is call.clearance.arguments:
        return kept
    return _kept(context, call, from_journal(context.agent.tools[call.tool], call))


def from_journal(tool: Tool, call: Call) -> ParsedArguments:
    """Make a validated call's arguments again, or raise `ToolError`."""
    clearance = call.clearance
    assert clearance.validated is not None and clearance.arguments is not None
    with _running_validators(call):
        if clearance.edit is not None:
            return restore(tool.arguments, clearance.edit, clearance.arguments)
        written = jsontext.parse(call.spec.arguments_text, mark_rounded=True)
        if clearance.validated.defaults is None:
            return restore_released(tool.arguments, written, clearance.arguments)
        return restore(tool.arguments, written, clearance.arguments)


def hash_as_released(tool: Tool, arguments: ParsedArguments) -> str:
    """Return the hash that release 0.1.0 stored beside the business key of such a call."""
    if arguments.defaults is None:
        return digest(arguments.shown)
    try:
        with users_code():
            return digest(as_released(tool.arguments, tool.schema, arguments.given))
    except Exception:  # That release refused such a call, so any hash of it will do.
        return digest(arguments.given)


def _written(context: RunContext, call: Call) -> Json:
    try:
        written = jsontext.parse(call.spec.arguments_text, mark_rounded=True)
    except ValueError as error:
        exchange = context.run.model.last_exchange
        was_cut = exchange is not None and exchange.reply.ending == "length"
        cause = "the reply was cut off at the output limit" if was_cut else error
        raise ToolError(f"the arguments are not valid JSON: {cause}") from None
    if not isinstance(written, dict):
        raise ToolError("the arguments must be a JSON object")
    return written


def _within_size(arguments: ParsedArguments) -> ParsedArguments:
    size = max(len(dumps(arguments.shown)), len(dumps(arguments.given)))
    if size > MAX_ARGUMENT_BYTES:
        raise ToolError(f"the arguments are {size} bytes; the limit is {MAX_ARGUMENT_BYTES}")
    return arguments


def _kept(context: RunContext, call: Call, arguments: ParsedArguments) -> ParsedArguments:
    for call_id in context.parsed_arguments.keys() - context.run.calls.open.keys():
        del context.parsed_arguments[call_id]
    context.parsed_arguments[call.id] = arguments
    return arguments


@contextmanager
def _running_validators(call: Call | None) -> Iterator[None]:
    """Turn any fault in the user's own validators into a `ToolError`."""
    try:
        with users_code():
            yield
    except ToolError:
        raise
    except Exception as error:
        raise hook_failed(call, "validation", error) from None


async def call_hook(
    context: RunContext, call: Call, name: str, hook: Hook, arguments: ParsedArguments
) -> Any:
    """Return what a hook makes of the arguments. If it raises, the call is refused."""
    try:
        return await context.call_hook(hook, context.tool_context(call), copy_of(arguments))
    except ToolError:
        raise
    except Exception as error:
        raise hook_failed(call, name, error) from None


def hook_failed(call: Call | None, name: str, error: Exception) -> ToolError:
    """Report that some code of a tool's raised, and return the error that refuses the call."""
    report_hook(call, name, error)
    return HookFailed(f"the tool's {name} failed ({type(error).__name__}), so it was not run")
