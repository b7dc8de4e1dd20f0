"""What comes before a call runs: its arguments, its check, its business key and its approval."""

from functools import partial
from typing import NamedTuple

from runkeel.core.calls import Call
from runkeel.core.entries import Entry, GuardsPassed, TimePassed, ToolValidated
from runkeel.core.jsontext import Json, digest
from runkeel.definitions.arguments.base import ParsedArguments
from runkeel.definitions.context import Fatal, ToolError
from runkeel.definitions.key_hashes import hash_by_value, hash_key
from runkeel.definitions.tool import Approval
from runkeel.engine.run import business_keys
from runkeel.engine.run.approvals import ask_for_approval, rule_of_gated_call, terms_for
from runkeel.engine.run.arguments import (
    call_hook,
    cleared_arguments,
    hash_as_released,
    hook_failed,
    parse_edit,
    parse_new_call,
)
from runkeel.engine.run.business_keys import BusinessAction
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.tool_errors import refusal
from runkeel.engine.threads import users_code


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
        context.note(refusal(call, error))


async def ask_guards(context: RunContext, call: Call) -> None:
    """Ask a call's guards under today's code, just before an attempt.

    Their earlier answer no longer counts. An approval does, but only for `when`: a person's yes
    overrides neither `available`, `check` nor the business key, and has to meet today's terms.
    """
    assert call.clearance.arguments is not None
    try:
        require_available(context, call)
        checked = await check_arguments(context, call, cleared_arguments(context, call))
        if call.attempts.count:
            context.note(await _confirm_clearance(context, call, checked))
        else:
            await _clear_for_first_attempt(context, call, checked)
    except ToolError as error:
        context.note(refusal(call, error))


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
        verdict = await call_hook(context, call, "check", tool.check, arguments)
        if verdict is not None and verdict is not True:
            raise ToolError(verdict if isinstance(verdict, str) else "the arguments were refused")
    key = await call_hook(context, call, "key", tool.key, arguments) if tool.key else None
    if key is None:
        return CheckedArguments(arguments, None)
    try:
        with users_code():
            key_hashes = hash_key(key)
    except Exception as error:
        raise hook_failed(call, "key", error) from None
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
    # A what-if would find the key that its original took in a later step.
    looks_up_key = tool.approval_rule or not _is_simulated(context, call)
    if action and looks_up_key and not context.run.what_if_of:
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
        return [validated, await ask_for_approval(context, call, approval, checked.arguments)]
    return entries


async def _confirm_clearance(
    context: RunContext, call: Call, checked: CheckedArguments
) -> GuardsPassed:
    """Let a call that has begun before go on as it was cleared, or raise `ToolError`.

    It keeps its business key, so one that would now need another, or a yes, has to start afresh.
    """
    clearance = call.clearance
    keys_today = checked.action.key if checked.action else (None,)
    if clearance.key not in keys_today or await _lacks_yeses(context, call, checked.arguments):
        raise ToolError("this did not take effect, and the tool's rules changed. Call it again.")
    return GuardsPassed(
        call_id=call.id,
        key=clearance.key,
        key_failures=clearance.key_failures,
        arguments_hash=clearance.arguments_hash,
    )


async def _lacks_yeses(context: RunContext, call: Call, arguments: ParsedArguments) -> bool:
    """Return whether today's rules ask for a yes that the call does not have."""
    clearance = call.clearance
    approval = await _approval_needed(context, call, arguments)
    if approval is None or clearance.approval is None:
        return approval is not None
    terms = await terms_for(context, call, approval, arguments)
    if clearance.retry_allowed_by and terms.missing(clearance.retry_allowed_by):
        return True
    return terms.missing(clearance.approved_by) > 0


async def _clear_for_first_attempt(
    context: RunContext, call: Call, checked: CheckedArguments
) -> None:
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
        context.note(validated, await ask_for_approval(context, call, approval, checked.arguments))
    elif has_a_yes and await _lacks_yeses(context, call, checked.arguments):
        # The arguments stay as they were approved, with any edit. Only the yeses are void.
        rule = rule_of_gated_call(context, call)
        context.note(await ask_for_approval(context, call, rule, checked.arguments))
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
        return rule_of_gated_call(context, call)
    if approval is None or approval.when is None:
        return approval
    try:
        answer = await call_hook(context, call, "when", approval.when, arguments)
    except Fatal:
        raise
    except ToolError:
        return approval  # If the rule cannot tell, a person is asked.
    # Only a plain no lets a call through. None is what a forgotten `return` gives.
    return None if answer is False else approval
