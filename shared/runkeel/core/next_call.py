"""The next action while a step has tool calls that have no result yet."""

from runkeel.core import decisions, tool_limits
from runkeel.core.actions import (
    Action,
    AskGuards,
    Commit,
    Note,
    Reconcile,
    RunReads,
    RunTool,
    ValidateCall,
    stop_run,
    wait_for,
    waiting_entry,
)
from runkeel.core.calls import Call
from runkeel.core.entries import ChildCancelRequested, Entry, ToolAttemptFailed, WaitOpened
from runkeel.core.fatal import mark_provisional
from runkeel.core.rules import Rules, ToolRule
from runkeel.core.run import Run
from runkeel.core.times import SECOND
from runkeel.core.waits import SleepWait, UnknownOutcomeWait

# `reconcile` is asked before a person is, and again this long after the person was asked.
_RECONCILE_AGAIN_AFTER = (5 * SECOND, 60 * SECOND, 600 * SECOND)


def next_call(run: Run, rules: Rules) -> Action:
    calls = list(run.calls.open.values())
    none_has_a_result = len(calls) == len(run.calls.of_latest_step)
    if none_has_a_result and (stop := _stop_at_a_limit(run, calls, rules)):
        return stop
    for call in calls:
        if action := _prepare(run, call, rules):
            return action
    return _run_what_is_ready(run, calls, rules) or _wait_for_calls(run, calls, rules)


def close_open_calls(run: Run) -> Action | None:
    """Give the open calls of a stopping run their results, so that its history stays valid.

    Returns None once no call is open.
    """
    for call in run.calls.open.values():
        if not call.child:
            return Note([mark_provisional(run, entry) for entry in closing_entries(call)])
        if not call.child.told_to_stop:
            return Note([ChildCancelRequested(call_id=call.id)])
    return wait_for(run, "children") if run.calls.open else None


def closing_entries(call: Call) -> list[Entry]:
    """Return the entries that bring a call with no child one stage nearer to being closed."""
    attempts = call.attempts
    if attempts.in_flight:
        return [_cut_off(call)]
    if call.postponed_by:
        return decisions.abandon(call)
    if attempts.in_doubt and not call.wait:
        return [_ask_for_the_outcome(call)]
    if attempts.in_doubt:
        warning = "The outcome is unknown: this may have taken effect. Do not repeat it."
        return [call.finish("unknown", warning)]
    if call.wait:
        return [decisions.withdraw(call, "the run is ending")]
    if attempts.last_failure:
        return [call.finish("interrupted", "Interrupted: the run ended first.")]
    return [call.finish("skipped", "Not run: the run ended first.")]


def wait_for_a_pause(run: Run, rules: Rules, line: str) -> Commit:
    """Return the action that gives up the slot until a pause ends. Waits still expire meanwhile."""
    timers = [_next_timer(run, call, rules) for call in run.calls.open.values() if call.wait]
    return Commit([waiting_entry(run, line, *timers)])


def _stop_at_a_limit(run: Run, calls: list[Call], rules: Rules) -> Action | None:
    limits = rules.limits
    allowed = limits.max_tool_calls
    if allowed is not None and run.usage.tool_calls + len(calls) > allowed:
        return stop_run("max_tool_calls", f"the model asked for more than {allowed} tool calls")
    for call in calls:
        if run.calls.times_repeated(call) >= limits.max_repeats:
            return stop_run(
                "loop_detected",
                f"{call.tool[:80]} was called again after giving the same result for the same "
                f"arguments {limits.max_repeats} times",
            )
    return None


def _prepare(run: Run, call: Call, rules: Rules) -> Action | None:
    """Return whatever a call needs before it can either run or wait, or None if nothing."""
    rule = rules.tools.get(call.tool)
    attempts, validated = call.attempts, call.clearance.validated
    if attempts.in_flight:
        return Note([_cut_off(call)])
    if call.child:
        return None

    tool_changed = rule is None or bool(validated and validated.fingerprint != rule.fingerprint)
    if attempts.in_doubt and (tool_changed or not _may_repeat(call, rule)):
        return _find_out_the_outcome(run, call, rule)
    if call.wait and call.wait.has_expired(run.times.now):
        return Commit(decisions.expire(call))
    if call.postponed_by:  # Its tool has run, so no deploy concerns it.
        return None
    if call.wait and tool_changed:
        return Note([decisions.withdraw(call, "the tool was changed by a deploy")])

    if rule is None:
        known = ", ".join(rules.tools) or "none"
        problem = f"Error: there is no tool named {call.tool[:80]!r}. The tools are: {known}."
        return Note([call.finish("invalid", problem)])
    if tool_changed and attempts.count:
        return Note([call.finish("failed", "Error: the tool was changed. Call it again.")])
    if attempts.last_failure and attempts.failures > rule.retries:
        return Note([call.finish("failed", f"Error: {attempts.last_failure.message}")])
    if tool_changed or (not validated and (rule.needs_validation or call.clearance.gated)):
        return ValidateCall(call)
    return None


def _run_what_is_ready(run: Run, calls: list[Call], rules: Rules) -> Action | None:
    """Return the action for the calls that can run now, or None if they all have to wait.

    Reads run side by side. Other calls keep the model's order, so one that waits holds up the
    later ones. The exception is that children run beside each other. A tool's limit changes no
    order: nothing overtakes a call in a line that would not have gone beside it anyway. A sleep
    holds up later reads too.

    Guards are asked last. Any entry at all may stand for a change in what they would say, so a
    call begins only if their answer is the last thing in the journal.
    """
    reads: list[Call] = []
    held_up = False
    read_is_in_line = False
    children_running = False
    for call in calls:
        rule = rules.tools.get(call.tool)
        must_wait = bool(call.wait or call.child or call.attempts.backing_off_until(run.times.now))
        if isinstance(call.postponed_by, SleepWait):
            break
        if call.postponed_by:
            held_up = True
        elif rule and rule.effect == "read":
            read_is_in_line = read_is_in_line or call.attempts.in_line
            if must_wait or call.attempts.in_line:
                continue
            if _has_guards_to_ask(call, rule) and call.id not in run.calls.just_guarded:
                return AskGuards(call)
            reads.append(call)
        elif call.child:
            children_running = True
        elif must_wait or held_up or (children_running and not (rule and rule.delegates)):
            held_up = True
        elif reads or read_is_in_line or call.attempts.in_line:
            break
        elif _has_guards_to_ask(call, rule) and run.calls.just_guarded[-1:] != [call.id]:
            return AskGuards(call)
        else:
            return RunTool(call)
    return RunReads(reads) if reads else None


def _wait_for_calls(run: Run, calls: list[Call], rules: Rules) -> Action:
    subjects = [call.wait.subject for call in calls if call.wait]
    if subjects:  # A wait for a person is named first, since any worker lets that expire.
        reason = next((each for each in subjects if each.is_for_a_person()), subjects[0]).topic
    elif any(call.child for call in calls):
        reason = "children"
    elif any(call.attempts.in_line for call in calls):
        reason = tool_limits.WAITING_ON
    else:
        reason = "backoff"
    timers = [_next_timer(run, call, rules) for call in calls]
    if any(run.times.now < call.attempts.not_before for call in calls):
        return Commit([waiting_entry(run, reason, *timers)])  # Free, however short it is.
    return wait_for(run, reason, *timers)


def _next_timer(run: Run, call: Call, rules: Rules) -> int | None:
    """Return when a waiting call next needs attention, even if no signal comes."""
    if call.wait is None:
        return call.attempts.backing_off_until(run.times.now)
    if isinstance(call.wait.subject, UnknownOutcomeWait):
        return _next_reconcile(call, rules.tools.get(call.tool))
    return call.wait.expires_at


def _has_guards_to_ask(call: Call, rule: ToolRule | None) -> bool:
    """Return whether there is anything to ask before the next attempt.

    Guards come before the first attempt, and before one that follows an unknown outcome, which
    may have waited for days. Any other attempt only carries on with what they allowed.
    """
    if rule is None or (call.attempts.count and not call.attempts.written_off):
        return False
    # A deploy may have removed the `key` that the call was validated with.
    return rule.has_guards or call.clearance.gated or call.clearance.key is not None


def _may_repeat(call: Call, rule: ToolRule | None) -> bool:
    """Return whether a call that may have had its effect can simply be run again."""
    if call.attempts.postponed:  # Its job did start, and another attempt would learn nothing.
        return False
    retries = rule.retries if rule else 0
    return call.effect == "idempotent" and not call.wait and call.attempts.failures <= retries


def _find_out_the_outcome(run: Run, call: Call, rule: ToolRule | None) -> Action | None:
    due = _next_reconcile(call, rule)
    if due is not None and run.times.now >= due:
        return Reconcile(call)
    return None if call.wait else Note([_ask_for_the_outcome(call)])


def _next_reconcile(call: Call, rule: ToolRule | None) -> int | None:
    """Return when `reconcile` is next to be asked, or None if it is not to be asked again."""
    if rule is None or not rule.reconciles:
        return None
    times_asked = call.attempts.reconciles
    if times_asked == 0:
        return 0
    if call.wait and times_asked <= len(_RECONCILE_AGAIN_AFTER):
        return call.wait.opened_at + _RECONCILE_AGAIN_AFTER[times_asked - 1]
    return None


def _cut_off(call: Call) -> ToolAttemptFailed:
    return ToolAttemptFailed(call_id=call.id, reason="cut_off", message="the call was cut off")


def _ask_for_the_outcome(call: Call) -> WaitOpened:
    assert call.attempts.last_failure is not None
    terms = call.clearance.terms
    unknown = UnknownOutcomeWait(
        tool=call.tool,
        arguments=call.clearance.arguments,
        reason=call.attempts.last_failure.message,
        approvers=list(terms.approvers),
        quorum=terms.quorum,
        requested_by=terms.requested_by,
    )
    return unknown.opened(call.id, call.public_id)
