"""The next action while a step has open tool calls."""

from runkeel.core import verdicts
from runkeel.core.actions import (
    Action,
    Commit,
    Note,
    Reconcile,
    RunReads,
    RunTool,
    ValidateCall,
    stop_run,
    wait_for,
)
from runkeel.core.calls import Call
from runkeel.core.entries import ChildCancelRequested, ToolAttemptFailed, WaitOpened
from runkeel.core.rules import Rules, ToolRule
from runkeel.core.run import Run
from runkeel.core.times import SECOND

# `reconcile` runs before a person is asked, and again this long after.
_RECONCILE_AGAIN = (5 * SECOND, 60 * SECOND, 600 * SECOND)


def next_call(run: Run, rules: Rules) -> Action:
    calls = list(run.open_calls.values())
    if len(calls) == len(run.calls) and (action := _over_limit(run, calls, rules)):
        return action
    for call in calls:
        if action := _prepare(run, call, rules):
            return action

    # Reads run side by side. Other calls keep the model's order, so one that waits holds up the
    # later ones, except that children run beside each other.
    reads: list[Call] = []
    held_up = children_running = False
    for call in calls:
        waits = call.wait or call.child or (call.stumble and run.at < call.stumble.retry_at)
        rule = rules.tools.get(call.tool)
        if rule and rule.effect == "read":
            if _is_outdated(call, rule):
                return ValidateCall(call)
            reads += [] if waits else [call]
        elif call.child:
            children_running = True
        elif waits or held_up or (children_running and not (rule and rule.delegates)):
            held_up = True
        elif reads:
            break
        else:
            return ValidateCall(call) if _is_outdated(call, rule) else RunTool(call)
    if reads:
        return RunReads(reads)
    reasons = [call.wait.topic for call in calls if call.wait]
    reason = reasons[0] if reasons else "children" if children_running else "backoff"
    return wait_for(run, reason, *(_due(run, call, rules) for call in calls))


def _over_limit(run: Run, calls: list[Call], rules: Rules) -> Action | None:
    limits = rules.limits
    allowed = limits.max_tool_calls
    if allowed is not None and run.usage.tool_calls + len(calls) > allowed:
        return stop_run("max_tool_calls", f"the model asked for more than {allowed} tool calls")
    for call in calls:
        if run.repeats.get(call.signature, ("", 0))[1] >= limits.max_repeats:
            return stop_run(
                "loop_detected",
                f"{call.tool[:80]} was called again after giving the same result for the same "
                f"arguments {limits.max_repeats} times",
            )
    return None


def _prepare(run: Run, call: Call, rules: Rules) -> Action | None:
    """Whatever a call needs before it can run or wait."""
    rule = rules.tools.get(call.tool)
    if call.in_flight:
        return Note([_cut_off(call)])
    if call.child:
        return None
    changed = rule is None or bool(call.vetted and call.vetted.fingerprint != rule.fingerprint)
    if call.in_doubt and (changed or not _may_repeat(call, rule)):
        return _settle_doubt(run, call, rule)
    if call.wait and call.wait.expires_at is not None and run.at >= call.wait.expires_at:
        return Commit(verdicts.expire(call))
    if call.wait and changed:
        return Note([verdicts.withdraw(call, "the tool was changed by a deploy")])
    if rule is None:
        known = ", ".join(rules.tools) or "none"
        problem = f"Error: there is no tool named {call.tool[:80]!r}. The tools are: {known}."
        return Note([call.resulted("invalid", problem)])
    if changed and call.attempts:
        return Note([call.resulted("failed", "Error: the tool was changed. Call it again.")])
    if call.stumble and call.failures > rule.retries:
        return Note([call.resulted("failed", f"Error: {call.stumble.message}")])
    if changed or ((rule.vetted or call.gated) and not call.vetted):
        return ValidateCall(call)
    return None


def _is_outdated(call: Call, rule: ToolRule | None) -> bool:
    """Or three payments in one reply would each pass a limit that the three together do not."""
    return bool(call.stale and rule and rule.hooked and not call.gated and not call.attempts)


def _may_repeat(call: Call, rule: ToolRule | None) -> bool:
    retries = rule.retries if rule else 0
    return call.effect == "idempotent" and not call.wait and call.failures <= retries


def _settle_doubt(run: Run, call: Call, rule: ToolRule | None) -> Action | None:
    due = _reconcile_at(call) if rule and rule.reconciles else None
    if due is not None and run.at >= due:
        return Reconcile(call)
    return None if call.wait else Note([_ask_outcome(call)])


def _reconcile_at(call: Call) -> int | None:
    if not call.reconciles:
        return 0
    if call.wait and call.reconciles <= len(_RECONCILE_AGAIN):
        return call.wait.at + _RECONCILE_AGAIN[call.reconciles - 1]
    return None


def _due(run: Run, call: Call, rules: Rules) -> int | None:
    if call.wait and call.wait.topic == "unknown":
        rule = rules.tools.get(call.tool)
        return _reconcile_at(call) if rule and rule.reconciles else None
    if call.wait:
        return call.wait.expires_at
    return call.stumble.retry_at if call.stumble and run.at < call.stumble.retry_at else None


def _cut_off(call: Call) -> ToolAttemptFailed:
    return ToolAttemptFailed(call=call.id, reason="cut_off", message="the call was cut off")


def _ask_outcome(call: Call) -> WaitOpened:
    assert call.stumble is not None
    details = {
        "tool": call.tool,
        "arguments": call.arguments,
        "reason": call.stumble.message,
        "approvers": call.approvers,  # Running a gated call again is for them to say, too.
    }
    return WaitOpened(call=call.id, wait=call.public_id, topic="unknown", details=details)


def close_calls(run: Run) -> Action | None:
    """Give every open call of a stopping run its result, so that the history stays valid."""
    for call in run.open_calls.values():
        if call.child:
            if not call.recalled:
                return Note([ChildCancelRequested(call=call.id)])
        elif call.in_flight:
            return Note([_cut_off(call)])
        elif call.in_doubt and not call.wait:
            return Note([_ask_outcome(call)])
        elif call.in_doubt:
            warning = "The outcome is unknown: this may have taken effect. Do not repeat it."
            return Note([call.resulted("unknown", warning)])
        elif call.wait:
            return Note([verdicts.withdraw(call, "the run is ending")])
        elif call.stumble:
            return Note([call.resulted("interrupted", "Interrupted: the run ended first.")])
        else:
            return Note([call.resulted("skipped", "Not run: the run ended first.")])
    return wait_for(run, "children") if run.open_calls else None
