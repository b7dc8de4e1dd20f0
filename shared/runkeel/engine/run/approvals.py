"""Working out from a tool's `Approval` who is asked about a call, and what they are shown."""

import json
from collections.abc import Iterable, Mapping, Set
from itertools import islice

from pydantic import TypeAdapter, ValidationError

from runkeel.core.calls import Call
from runkeel.core.entries import ToolFinished, WaitOpened
from runkeel.core.jsontext import Json
from runkeel.core.limits import as_seconds
from runkeel.core.terms import MAX_QUORUM, Terms
from runkeel.core.waits import ApprovalWait
from runkeel.core.what_if import instead_of_waiting
from runkeel.core.wire.fields import Name
from runkeel.definitions.arguments.base import ParsedArguments
from runkeel.definitions.context import ToolError
from runkeel.definitions.tool import Approval
from runkeel.engine.run.arguments import call_hook, hook_failed
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.tool_errors import HookFailed
from runkeel.engine.threads import users_code
from runkeel.logs import log

_MAX_SUMMARY_CHARS = 4000
_MAX_APPROVERS = 1000
_NAMES = TypeAdapter(list[Name])


def rule_of_gated_call(context: RunContext, call: Call) -> Approval:
    """Return the rule for a call that somebody was asked about. It outlives a deploy's removal."""
    asked_on = call.clearance.terms
    todays = context.agent.tools[call.tool].approval_rule
    return todays or Approval(approvers=asked_on.approvers, quorum=asked_on.quorum)


async def ask_for_approval(
    context: RunContext, call: Call, approval: Approval, arguments: ParsedArguments
) -> WaitOpened | ToolFinished:
    """Return the entry that makes a call wait for its approvers, or raise `ToolError`."""
    if context.run.what_if_of:  # It is a `read`, which does not run without its yes.
        return instead_of_waiting(call, "an approval")
    terms = await terms_for(context, call, approval, arguments)
    wait = await wait_on(terms, context, call, approval, arguments)
    return call.open_wait(wait, context.time_in(as_seconds("expires_in", approval.expires_in)))


async def wait_on(
    terms: Terms, context: RunContext, call: Call, approval: Approval, arguments: ParsedArguments
) -> ApprovalWait:
    """Return what the approvers of these arguments are shown, or raise `ToolError`."""
    summary = approval.summary
    if callable(summary):
        summary = str(await call_hook(context, call, "summary", summary, arguments))
    summary = summary or _default_summary(call, arguments.shown)
    if len(summary) > _MAX_SUMMARY_CHARS:
        summary = summary[:_MAX_SUMMARY_CHARS] + "…"
    return ApprovalWait(
        tool=call.tool,
        arguments=arguments.shown,
        defaults=arguments.defaults or [],
        summary=summary,
        approvers=list(terms.approvers),
        quorum=terms.quorum,
        requested_by=terms.requested_by,
    )


async def terms_for(
    context: RunContext, call: Call, approval: Approval, arguments: ParsedArguments
) -> Terms:
    """Return whose yeses these arguments need today, or raise `ToolError` if nobody's will do."""
    quorum, approvers = approval.quorum, approval.approvers
    if callable(quorum):
        quorum = _as_quorum(await call_hook(context, call, "quorum", quorum, arguments))
    if not isinstance(approvers, Iterable):
        approvers = _as_names(
            call, await call_hook(context, call, "approvers", approvers, arguments)
        )
    terms = Terms(quorum=quorum, approvers=list(approvers), requested_by=context.run.requested_by)
    if not terms.can_be_met:
        raise _too_few(terms)
    return terms


def _as_quorum(answer: object) -> int:
    if isinstance(answer, bool) or not isinstance(answer, int) or not 1 <= answer <= MAX_QUORUM:
        raise _unclear("quorum", f"a whole number from 1 to {MAX_QUORUM}", answer)
    return int(answer)


def _as_names(call: Call, answer: object) -> list[str]:
    """Return the names that a function gave. No answer of a function's lets just anyone decide."""
    wanted = f"a list of 1 to {_MAX_APPROVERS} names"
    if not isinstance(answer, Iterable) or isinstance(answer, str | bytes | Mapping):
        raise _unclear("approvers", wanted, answer)
    try:
        with users_code():  # A generator runs only now.
            items = list(islice(answer, _MAX_APPROVERS + 1))
    except Exception as error:
        raise hook_failed(call, "approvers", error) from None
    if not items:
        log.error("a tool's hook named no approver", hook="approvers")
        raise ToolError("the tool's approvers named nobody, so it was not run")
    if len(items) > _MAX_APPROVERS or not all(isinstance(item, str) for item in items):
        raise _unclear("approvers", wanted, answer)
    try:
        names = _NAMES.validate_python(items)
    except ValidationError:
        raise _unclear("approvers", wanted, answer) from None
    return sorted(names) if isinstance(answer, Set) else names


def _unclear(hook: str, wanted: str, answer: object) -> ToolError:
    log.error("a tool's hook gave no clear answer", hook=hook, returned=type(answer).__name__)
    return HookFailed(f"the tool's {hook} did not return {wanted}, so it was not run")


def _too_few(terms: Terms) -> ToolError:
    """Return the error for a call that has fewer approvers than its quorum.

    The model reads this error, so it gives numbers and no names.
    """
    available = len(terms.yet_to_vote())
    log.warning("a call has too few approvers", quorum=terms.quorum, approvers=available)
    problem = f"it has too few approvers ({available} of the {terms.quorum} needed)"
    if any(map(terms.is_requester, terms.approvers)):
        problem += ", as whoever requested the run cannot approve"
    return ToolError(f"{problem}, so it was not run")


def _default_summary(call: Call, arguments: Json) -> str:
    shown = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items())
    return f"{call.tool}({', '.join(shown)})"
