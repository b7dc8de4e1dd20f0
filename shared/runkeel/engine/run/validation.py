"""What comes before a call runs: its arguments, its check, its business key and its approval."""

import json
from functools import partial
from typing import Any, NamedTuple

from runkeel.core.calls import Call
from runkeel.core.entries import Entry, GuardsPassed, TimePassed, ToolValidated, WaitOpened
from runkeel.core.jsontext import Json, digest
from runkeel.core.limits import as_seconds
from runkeel.core.waits import ApprovalWait
from runkeel.definitions.arguments.base import ParsedArguments
from runkeel.definitions.context import Hook, ToolError
from runkeel.definitions.key_hashes import hash_by_value, hash_key
from runkeel.definitions.tool import Approval
from runkeel.engine.run import business_keys
from runkeel.engine.run.arguments import (
    cleared_arguments,
    copy_of,
    hash_as_released,
    hook_failed,
    parse_edit,
    parse_new_call,
)
from runkeel.engine.run.business_keys import BusinessAction
from runkeel.engine.run.context import RunContext
from runkeel.engine.threads import text_of, users_code

_MAX_SUMMARY_CHARS = 4000


class CheckedArguments(NamedTuple):
    """Arguments that have passed the tool's `check`, and the business action that they name."""

    arguments: ParsedArguments
    action: BusinessAction | None


async def validate_call(context: RunContext, call: Call) -> None:
    """Note that a new call may run, that it needs approval first, or the result that refuses it.

    All the calls of a reply are validated before any runs, so that people are asked early.
    """
    try:
        require_available(context, call)
        checked = await check_arguments(context, call, parse_new_call(context, call))
        context.note(*await _entries_for_new_call(context, call, checked))
    except ToolError as error:
        context.note(call.finish("invalid", f"Error: {text_of(error)}"))


async def ask_guards(context: RunContext, call: Call) -> None:
    """Ask a call's guards under today's code, just before an attempt.

    Their earlier answer no longer counts. An approval does, but only for `when`: a person's yes
    overrides neither `available`, `check` nor the business key.
    """
    assert call.clearance.arguments is not None
    try:
        require_available(context, call)
        checked = await check_arguments(context, call, cleared_arguments(context, call))
        if call.attempts.count:
            context.note(await _confirm_clearance(context, call, checked))
        else:
            await _note_last_word(context, call, checked)
    except ToolError as error:
        context.note(call.finish("invalid", f"Error: {text_of(error)}"))


def require_available(context: RunContext, call: Call) -> None:
    if reason := context.agent.why_unavailable(context.agent.tools[call.tool], context.run):
        raise ToolError(reason)


async def check_edit(context: RunContext, call: Call, edit: Json) -> ParsedArguments:
    """Return the arguments after an approver's edit, or raise `ToolError` to refuse them."""
    checked = await check_arguments(context, call, parse_edit(context, call, edit))
    return checked.arguments


async def check_arguments(
    context: RunContext, call: Call, arguments: ParsedArguments
) -> CheckedArguments:
    """Run the tool's `check` and `key` on parsed arguments, or raise `ToolError`."""
    tool = context.agent.tools[call.tool]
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
        raise hook_failed("key", error) from None
    by_spelling = partial(hash_as_released, tool, arguments)
    try:
        by_value = hash_by_value(arguments.values)
    except (TypeError, ValueError):  # A validator made an object of its own out of the JSON.
        by_value = by_spelling()
    action = BusinessAction(key_hashes, by_value, digest(arguments.shown), by_spelling)
    return CheckedArguments(arguments, action)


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


async def _confirm_clearance(
    context: RunContext, call: Call, checked: CheckedArguments
) -> GuardsPassed:
    """Let a call that has begun before go on as it was cleared, or raise `ToolError`.

    It keeps its business key, so one that would now need another, or a yes, has to start afresh.
    """
    clearance = call.clearance
    keys_today = checked.action.key if checked.action else (None,)
    if clearance.key not in keys_today or (
        clearance.approval is None and await _approval_needed(context, call, checked.arguments)
    ):
        raise ToolError("this did not take effect, and the tool's rules changed. Call it again.")
    return GuardsPassed(
        call_id=call.id,
        key=clearance.key,
        key_failures=clearance.key_failures,
        arguments_hash=clearance.arguments_hash,
    )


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
        arguments=checked.arguments.shown,
        defaults=checked.arguments.defaults,
        fingerprint=context.agent.tools[call.tool].rule.fingerprint,
        key=checked.action.key.by_value if checked.action else None,
    )


def _is_simulated(context: RunContext, call: Call) -> bool:
    return context.run.request.dry_run and context.agent.tools[call.tool].effect != "read"


async def _approval_needed(
    context: RunContext, call: Call, arguments: ParsedArguments
) -> Approval | None:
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
    context: RunContext, call: Call, approval: Approval, arguments: ParsedArguments
) -> WaitOpened:
    summary = approval.summary
    if callable(summary):
        summary = str(await _call_hook(context, call, "summary", summary, arguments))
    summary = summary or _default_summary(call, arguments.shown)
    if len(summary) > _MAX_SUMMARY_CHARS:
        summary = summary[:_MAX_SUMMARY_CHARS] + "…"
    wait = ApprovalWait(
        tool=call.tool,
        arguments=arguments.shown,
        defaults=arguments.defaults or [],
        summary=summary,
        approvers=list(approval.approvers),
    )
    return call.open_wait(wait, context.time_in(as_seconds("expires_in", approval.expires_in)))


def _default_summary(call: Call, arguments: Json) -> str:
    shown = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items())
    return f"{call.tool}({', '.join(shown)})"


async def _call_hook(
    context: RunContext, call: Call, name: str, hook: Hook, arguments: ParsedArguments
) -> Any:
    """Return what a hook makes of the arguments. If it raises, the call is refused."""
    try:
        return await context.call_hook(hook, context.tool_context(call), copy_of(arguments))
    except ToolError:
        raise
    except Exception as error:
        raise hook_failed(name, error) from None
