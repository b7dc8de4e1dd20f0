"""Before a call runs: its arguments, its check, its business key and its gate."""

import json
from collections.abc import Callable
from typing import Any

import structlog
from pydantic_core import to_jsonable_python

from runkeel.core import jsontext
from runkeel.core.calls import Call
from runkeel.core.entries import ToolFinished, ToolValidated, WaitOpened
from runkeel.core.jsontext import Json, as_text, digest, dumps
from runkeel.core.limits import as_seconds
from runkeel.core.times import SECOND
from runkeel.definitions.context import ToolError
from runkeel.definitions.signature import in_order
from runkeel.definitions.tool import Approval, Tool
from runkeel.engine.run.context import RunContext
from runkeel.errors import error_location
from runkeel.store import keys

log = structlog.get_logger()

# An approval shows all of a call's arguments, so they must fit in an event.
MAX_ARGUMENT_BYTES = 256 * 1024
_MAX_SUMMARY_CHARS = 4000


def given_arguments(context: RunContext, tool: Tool, call: Call) -> Json:
    """What the model wrote, as a JSON object, for a tool that it may call now."""
    if refusal := context.agent.served.refusal(tool, context.run):
        raise ToolError(refusal)
    try:
        given = jsontext.parse(call.text)
    except ValueError as error:
        cut = context.run.last and context.run.last[1].ending == "length"
        cause = "the reply was cut off at the output limit" if cut else error
        raise ToolError(f"the arguments are not valid JSON: {cause}") from None
    if not isinstance(given, dict):
        raise ToolError("the arguments must be a JSON object")
    return given


def validated(validate: Callable[[Json], Json], given: Json) -> Json:
    try:
        return validate(given)
    except ToolError:
        raise
    except Exception as error:  # A validator of the user's own.
        raise _closed("validation", error) from None


async def vet(context: RunContext, call: Call) -> None:
    tool = context.agent.served.tools[call.tool]
    try:
        arguments, key = await examine(context, tool, call, given_arguments(context, tool, call))
        fingerprint = tool.rule.fingerprint
        vetted = ToolValidated(call=call.id, arguments=arguments, fingerprint=fingerprint, key=key)
        simulated = context.run.dry_run and tool.effect != "read"
        # Nobody is asked about an action that has already happened, or is only simulated.
        held = await find_key(context, tool, key) if key and tool.approval_rule else None
        earlier = held and (held.result is not None or held.arguments_hash != digest(arguments))
        if held and earlier:
            context.note(vetted, from_key(call, held, arguments))
        elif (tool.approval_rule or call.gated) and not simulated:
            gate = tool.approval_rule or Approval(approvers=call.approvers)
            asked = await _gate(context, tool, gate, call, arguments)
            vetted.gated = asked is not None
            context.note(vetted, *([asked] if asked else []))
        else:
            context.note(vetted)
    except ToolError as error:
        context.note(call.resulted("invalid", f"Error: {error}"))


async def examine(
    context: RunContext, tool: Tool, call: Call, given: Json
) -> tuple[Json, str | None]:
    """The complete arguments and their business key, or `ToolError`."""
    arguments = validated(tool.arguments.complete, given)
    if (size := len(dumps(arguments))) > MAX_ARGUMENT_BYTES:
        raise ToolError(f"the arguments are {size} bytes; the limit is {MAX_ARGUMENT_BYTES}")
    if tool.check:
        verdict = await _hook(context, tool, call, "check", tool.check, arguments)
        if verdict is not None and verdict is not True:
            raise ToolError(verdict if isinstance(verdict, str) else "the arguments were refused")
    key = await _hook(context, tool, call, "key", tool.key, arguments) if tool.key else None
    if key is None:
        return arguments, None
    try:
        # An object that is not data is refused: its text would differ from one call to the next.
        text = json.dumps(in_order(key), default=to_jsonable_python)
        return arguments, digest(json.loads(text))[:32]
    except (TypeError, ValueError) as error:
        raise _closed("key", error) from None


async def _gate(
    context: RunContext, tool: Tool, gate: Approval, call: Call, arguments: Json
) -> WaitOpened | None:
    try:
        when = None if call.gated else gate.when
        if when and not await _hook(context, tool, call, "when", when, arguments):
            return None
    except Exception:
        pass  # If the rule cannot tell, a person is asked.
    summary = gate.summary
    if callable(summary):
        summary = str(await _hook(context, tool, call, "summary", summary, arguments))
    if not summary:
        shown = (f"{name}={json.dumps(x, ensure_ascii=False)}" for name, x in arguments.items())
        summary = f"{tool.name}({', '.join(shown)})"
    details = {
        "tool": tool.name,
        "arguments": arguments,
        "summary": summary[:_MAX_SUMMARY_CHARS] + "…" * (len(summary) > _MAX_SUMMARY_CHARS),
        "approvers": list(gate.approvers),
    }
    expiry = context.worker.db.clock() + int(as_seconds("expires_in", gate.expires_in) * SECOND)
    wait = call.name("approval", call.asks)
    return WaitOpened(call=call.id, wait=wait, topic="approval", details=details, expires_at=expiry)


async def _hook(
    context: RunContext,
    tool: Tool,
    call: Call,
    name: str,
    hook: Callable[..., Any],
    arguments: Json,
) -> Any:
    try:
        return await context.hook(hook, context.tool_context(call), tool.arguments.parse(arguments))
    except ToolError:
        raise
    except Exception as error:
        raise _closed(name, error) from None


def _closed(name: str, error: Exception) -> ToolError:
    log.error("a tool's hook failed", hook=name, error=error_location(error))
    return ToolError(f"the tool's {name} failed ({type(error).__name__}), so it was not run")


async def find_key(context: RunContext, tool: Tool, key: str) -> Any:
    if context.recorder.changes.writes:  # One of them may settle this very key.
        await context.recorder.flush()

    async def find() -> Any:
        async with context.worker.db.read() as connection:
            return await keys.find(connection, keys.Key(context.run.tenant, tool.name, key))

    return await context.worker.db.retry_while_down(find)


def from_key(call: Call, held: Any, arguments: Json | None) -> ToolFinished:
    """The result of a call whose business key another call has."""
    if held.arguments_hash != digest(arguments):
        problem = (
            "Error: this action was already requested with other arguments, so it was not run."
        )
        return call.resulted("invalid", problem)
    return call.resulted("reused", as_text(json.loads(held.result)))
