"""What comes before a call runs: its arguments, its check, its business key and its approval."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import structlog

from runkeel.core import jsontext
from runkeel.core.calls import Call
from runkeel.core.entries import Entry, GuardsPassed, TimePassed, ToolValidated, WaitOpened
from runkeel.core.jsontext import Json, digest, dumps
from runkeel.core.limits import as_seconds
from runkeel.core.waits import ApprovalWait
from runkeel.definitions.context import Hook, ToolError
from runkeel.definitions.key_hashes import hash_by_value, hash_key
from runkeel.definitions.tool import Approval
from runkeel.engine.run import business_keys
from runkeel.engine.run.business_keys import BusinessAction
from runkeel.engine.run.context import RunContext
from runkeel.engine.threads import text_of, users_code
from runkeel.errors import error_location

log = structlog.get_logger()

# An approval shows all of a call's arguments, so they must fit in an event.
MAX_ARGUMENT_BYTES = 256 * 1024
_MAX_SUMMARY_CHARS = 4000


class CheckedArguments(NamedTuple):
    """Arguments that have passed the tool's `check`, and the business action that they name."""

    arguments: Json
    action: BusinessAction | None


async def validate_call(context: RunContext, call: Call) -> None:
    """Note that a new call may run, that it needs approval first, or the result that refuses it.

    All the calls of a reply are validated before any runs, so that people are asked early.
    """
    try:
        given = given_arguments(context, call)
        checked = await check_arguments(context, call, _completed(context, call, given))
        context.note(*await _entries_for_new_call(context, call, checked))
    except ToolError as error:
        context.note(call.finish("invalid", f"Error: {text_of(error)}"))


async def ask_guards(context: RunContext, call: Call) -> None:
    """Ask a call's guards under today's code, just before its first attempt.

    Their earlier answer no longer counts. An approval does, but only for `when`: a person's yes
    overrides neither `available`, `check` nor the business key.
    """
    assert call.clearance.arguments is not None
    try:
        require_available(context, call)
        checked = await check_arguments(context, call, call.clearance.arguments)
        await _note_last_word(context, call, checked)
    except ToolError as error:
        context.note(call.finish("invalid", f"Error: {text_of(error)}"))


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
        with users_code():
            return validate(given)
    except ToolError:
        raise
    except Exception as error:
        raise _hook_failed("validation", error) from None


async def check_edit(context: RunContext, call: Call, edit: Json) -> Json:
    """Return an approver's arguments with their defaults, or raise `ToolError` to refuse them."""
    checked = await check_arguments(context, call, _completed(context, call, edit))
    return checked.arguments


async def check_arguments(context: RunContext, call: Call, arguments: Json) -> CheckedArguments:
    """Run the tool's `check` and `key` on complete arguments, or raise `ToolError`."""
    tool = context.agent.tools[call.tool]
    parsed = with_validators(tool.arguments.parse, arguments)
    if tool.check:
        verdict = await _call_hook(context, call, "check", tool.check, arguments)
        if verdict is not None and verdict is not True:
            raise ToolError(verdict if isinstance(verdict, str) else "the arguments were refused")
    key = await _call_hook(context, call, "key", tool.key, arguments) if tool.key else None
    if key is None:
        return CheckedArguments(arguments, None)
    try:
        with users_code():
            key_hashes = hash_key(key)
    except Exception as error:
        raise _hook_failed("key", error) from None
    by_spelling = digest(arguments)
    try:
        by_value = hash_by_value(parsed)
    except (TypeError, ValueError):  # A validator made an object of its own out of the JSON.
        by_value = by_spelling
    return CheckedArguments(arguments, BusinessAction(key_hashes, by_value, by_spelling))


def _completed(context: RunContext, call: Call, given: Json) -> Json:
    arguments = with_validators(context.agent.tools[call.tool].arguments.complete, given)
    size = len(dumps(arguments))
    if size > MAX_ARGUMENT_BYTES:
        raise ToolError(f"the arguments are {size} bytes; the limit is {MAX_ARGUMENT_BYTES}")
    return arguments


async def _entries_for_new_call(
    context: RunContext, call: Call, checked: CheckedArguments
) -> list[Entry]:
    tool, action = context.agent.tools[call.tool], checked.action
    validated = _validated(context, call, checked)
    entries: list[Entry] = [validated]
    if action and (tool.approval_rule or not _is_simulated(context, call)):
        found = await business_keys.find(context, call, action)
        if found and not found.is_free:
            # Nobody is asked about an action that has already happened.
            if result := await business_keys.result_from(
                context, call, action, found, checked.arguments
            ):
                return [validated, result]
            entries.append(TimePassed())  # So the guards are asked again, and wait for the key.
        elif (cleared := action.cleared(call, found)) != GuardsPassed(
            call_id=call.id, key=validated.key
        ):
            entries.append(cleared)  # It says more than `validated` does.
    if approval := await _approval_needed(context, call, checked.arguments):
        validated.gated = True
        return [validated, await _ask_for_approval(context, call, approval, checked.arguments)]
    return entries


async def _note_last_word(context: RunContext, call: Call, checked: CheckedArguments) -> None:
    action, passed = checked.action, GuardsPassed(call_id=call.id)
    found = None
    if action:
        if not _is_simulated(context, call):
            found = await business_keys.find(context, call, action)
        passed = action.cleared(call, found)
        if found and not found.is_free:
            if result := await business_keys.result_from(
                context, call, action, found, checked.arguments
            ):
                context.note(passed, result)
            else:
                await business_keys.wait_for(context, found)
            return
    has_a_yes = call.clearance.approval is not None
    if not has_a_yes and (approval := await _approval_needed(context, call, checked.arguments)):
        validated = _validated(context, call, checked)
        validated.gated = True
        context.note(validated, await _ask_for_approval(context, call, approval, checked.arguments))
    else:
        context.note(passed)


def _validated(context: RunContext, call: Call, checked: CheckedArguments) -> ToolValidated:
    return ToolValidated(
        call_id=call.id,
        arguments=checked.arguments,
        fingerprint=context.agent.tools[call.tool].rule.fingerprint,
        key=checked.action.key.by_value if checked.action else None,
    )


def _is_simulated(context: RunContext, call: Call) -> bool:
    return context.run.request.dry_run and context.agent.tools[call.tool].effect != "read"


async def _approval_needed(context: RunContext, call: Call, arguments: Json) -> Approval | None:
    """Return the rule under which a person has to be asked, or None if nobody has to be."""
    approval = context.agent.tools[call.tool].approval_rule
    if _is_simulated(context, call):
        return None
    if call.clearance.gated:
        # A deploy may have removed the approval since a person was asked. It is still needed.
        return approval or Approval(approvers=call.clearance.approvers)
    if approval is None or approval.when is None:
        return approval
    try:
        answer = await _call_hook(context, call, "when", approval.when, arguments)
    except ToolError:
        return approval  # If the rule cannot tell, a person is asked.
    # Only a plain no lets a call through. None is what a forgotten `return` gives.
    return None if answer is False else approval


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
        parsed = with_validators(context.agent.tools[call.tool].arguments.parse, arguments)
        return await context.call_hook(hook, context.tool_context(call), parsed)
    except ToolError:
        raise
    except Exception as error:
        raise _hook_failed(name, error) from None


def _hook_failed(name: str, error: Exception) -> ToolError:
    log.error("a tool's hook failed", hook=name, error=error_location(error))
    return ToolError(f"the tool's {name} failed ({type(error).__name__}), so it was not run")
