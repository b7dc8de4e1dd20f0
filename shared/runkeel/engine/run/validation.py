"""What comes before a call runs: its arguments, its check, its business key and its approval."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import structlog

from runkeel.core import jsontext
from runkeel.core.calls import Call
from runkeel.core.entries import Entry, ToolValidated, WaitOpened
from runkeel.core.jsontext import Json, dumps
from runkeel.core.limits import as_seconds
from runkeel.core.waits import ApprovalWait
from runkeel.definitions.context import Hook, ToolError
from runkeel.definitions.tool import Approval
from runkeel.engine.run import business_keys
from runkeel.engine.run.context import RunContext
from runkeel.errors import error_location

log = structlog.get_logger()

# An approval shows all of a call's arguments, so they must fit in an event.
MAX_ARGUMENT_BYTES = 256 * 1024
_MAX_SUMMARY_CHARS = 4000


class CheckedArguments(NamedTuple):
    """Arguments that have passed the tool's `check`, with the hash of their business key."""

    arguments: Json
    key: str | None


async def validate_call(context: RunContext, call: Call) -> None:
    """Note that a call may run, that it needs approval first, or the result that refuses it."""
    try:
        context.note(*await _entries_for(context, call))
    except ToolError as error:
        context.note(call.finish("invalid", f"Error: {error}"))


def given_arguments(context: RunContext, call: Call) -> Json:
    """Return what the model wrote as a JSON object, or raise `ToolError`."""
    require_available(context, call)
    try:
        given = jsontext.parse(call.spec.arguments_text)
    except ValueError as error:
        exchange = context.run.model.last_exchange
        was_cut = exchange is not None and exchange.reply.ending == "length"
        cause = "the reply was cut off at the output limit" if was_cut else error
        raise ToolError(f"the arguments are not valid JSON: {cause}") from None
    if not isinstance(given, dict):
        raise ToolError("the arguments must be a JSON object")
    return given


def require_available(context: RunContext, call: Call) -> None:
    if reason := context.agent.why_unavailable(context.agent.tools[call.tool], context.run):
        raise ToolError(reason)


def with_validators(validate: Callable[[Json], Json], given: Json) -> Json:
    """Return `validate(given)`, with any fault in the user's own validators as a `ToolError`."""
    try:
        return validate(given)
    except ToolError:
        raise
    except Exception as error:
        raise _hook_failed("validation", error) from None


async def check_arguments(context: RunContext, call: Call, given: Json) -> CheckedArguments:
    """Complete the model's or an approver's arguments, and run `check` and `key` on them."""
    tool = context.agent.tools[call.tool]
    arguments = with_validators(tool.arguments.complete, given)
    size = len(dumps(arguments))
    if size > MAX_ARGUMENT_BYTES:
        raise ToolError(f"the arguments are {size} bytes; the limit is {MAX_ARGUMENT_BYTES}")
    if tool.check:
        verdict = await _call_hook(context, call, "check", tool.check, arguments)
        if verdict is not None and verdict is not True:
            raise ToolError(verdict if isinstance(verdict, str) else "the arguments were refused")
    key = await _call_hook(context, call, "key", tool.key, arguments) if tool.key else None
    try:
        return CheckedArguments(arguments, None if key is None else business_keys.hash_key(key))
    except (TypeError, ValueError) as error:
        raise _hook_failed("key", error) from None


async def _entries_for(context: RunContext, call: Call) -> list[Entry]:
    tool = context.agent.tools[call.tool]
    arguments, key = await check_arguments(context, call, given_arguments(context, call))
    validated = ToolValidated(
        call_id=call.id, arguments=arguments, fingerprint=tool.rule.fingerprint, key=key
    )
    # Nobody is asked about an action that has already happened, or that is only simulated.
    if key and tool.approval_rule:
        holder = await business_keys.find_holder(context, call, key)
        if holder and (result := business_keys.result_from(holder, call, arguments)):
            return [validated, result]
    if context.run.request.dry_run and tool.effect != "read":
        return [validated]

    approval = tool.approval_rule
    if call.clearance.gated:
        # A deploy may have removed the approval since a person was asked. It is still needed.
        approval = approval or Approval(approvers=call.clearance.approvers)
    elif approval is None or not await _needs_approval(context, call, approval, arguments):
        return [validated]
    validated.gated = True
    return [validated, await _ask_for_approval(context, call, approval, arguments)]


async def _needs_approval(
    context: RunContext, call: Call, approval: Approval, arguments: Json
) -> bool:
    if approval.when is None:
        return True
    try:
        return bool(await _call_hook(context, call, "when", approval.when, arguments))
    except Exception:
        return True  # If the rule cannot tell, a person is asked.


async def _ask_for_approval(
    context: RunContext, call: Call, approval: Approval, arguments: Json
) -> WaitOpened:
    summary = approval.summary
    if callable(summary):
        summary = str(await _call_hook(context, call, "summary", summary, arguments))
    summary = summary or _default_summary(call, arguments)
    if len(summary) > _MAX_SUMMARY_CHARS:
        summary = summary[:_MAX_SUMMARY_CHARS] + "…"
    wait = ApprovalWait(
        tool=call.tool, arguments=arguments, summary=summary, approvers=list(approval.approvers)
    )
    return call.open_wait(wait, context.time_in(as_seconds("expires_in", approval.expires_in)))


def _default_summary(call: Call, arguments: Json) -> str:
    shown = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items())
    return f"{call.tool}({', '.join(shown)})"


async def _call_hook(
    context: RunContext, call: Call, name: str, hook: Hook, arguments: Json
) -> Any:
    """Return what a hook makes of the arguments. If it raises, the call is refused."""
    try:
        parsed = context.agent.tools[call.tool].arguments.parse(arguments)
        return await context.call_hook(hook, call, parsed)
    except ToolError:
        raise
    except Exception as error:
        raise _hook_failed(name, error) from None


def _hook_failed(name: str, error: Exception) -> ToolError:
    log.error("a tool's hook failed", hook=name, error=error_location(error))
    return ToolError(f"the tool's {name} failed ({type(error).__name__}), so it was not run")
