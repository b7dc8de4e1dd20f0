"""Starting a child run, and what its parent learns when it ends."""

from runkeel.core.calls import Call
from runkeel.core.entries import (
    ChildFinished,
    ChildStarted,
    Entry,
    RunRequested,
    RunStopping,
    ToolFinished,
)
from runkeel.core.jsontext import as_text
from runkeel.core.money import dollars, nanos
from runkeel.core.request import LimitOverrides, Parent, RunRequest
from runkeel.core.rules import Rules
from runkeel.core.run import FORCED_ENDS, Run
from runkeel.core.times import SECOND

CHILD_PREFIX = "runkeel:child"
# The signal that stops a child whose parent is stopping.
PARENT_ENDED = RunStopping(code="cancelled", message="its parent ended")


def start_child(
    run: Run, call: Call, rules: Rules, task: str, *, agent: str, version: str | None
) -> Entry:
    """Return the entry that delegates a task, or the call's result if a limit forbids that."""
    if rules.limits.max_depth < 1:
        return call.finish("invalid", "Error: delegation is nested too deeply. Do this yourself.")
    if run.calls.children_started >= rules.limits.max_children:
        limit = rules.limits.max_children
        return call.finish("invalid", f"Error: this run has used its {limit} delegations.")
    limits = _share_of_limits(run, rules)
    if limits is None:
        return call.finish("invalid", "Error: the budget has nothing left to delegate.")
    own = run.request
    request = RunRequest(
        run_id=call.derived_id(CHILD_PREFIX, 0),
        agent=agent,
        input=task,
        limits=limits,
        tenant=own.tenant,
        context=own.context,
        metadata=own.metadata,
        reply_to=own.reply_to,
        dry_run=own.dry_run,
        deadline=own.deadline,
        data_subject=own.data_subject,
    )
    return ChildStarted(call_id=call.id, request=request, agent_version=version)


def first_entry_of_child(run: Run, row: int, started: ChildStarted) -> RunRequested:
    """Return the entry that a child's journal begins with. `row` is that of `run`, its parent."""
    parent = Parent(
        row=row,
        run_id=run.run_id,
        call_id=started.call_id,
        root_row=run.parent.root_row if run.parent else row,
        root_run_id=run.root_run_id,
    )
    return RunRequested(
        at=started.at,
        request=started.request,
        parent=parent,
        traceparent=run.traceparent,
        root_digest=run.callers_digest,
        requested_by=run.requested_by,
        priority=run.priority,
        batch=run.batch,
        what_if_of=run.what_if_of,
        agent_version=started.agent_version,
    )


def report_to_parent(child: Run) -> list[Entry]:
    """Return the signal from a finished child to its parent."""
    assert child.parent is not None
    call_id, stop = child.parent.call_id, child.ending.stop
    was_forced = stop is not None and stop.code in FORCED_ENDS
    finished = ChildFinished(
        call_id=call_id,
        usage=child.usage,
        effects=child.calls.effects,
        worked=child.times.worked,
        failed_tool_calls=child.calls.failed,
        has_unlisted_effects=was_forced or child.calls.has_unlisted_effects,
    )
    if stop:
        result = ToolFinished(call_id=call_id, outcome="failed", content=_failure(child, stop))
        if stop.code == "tool_failed":  # Only a root can be retried, so the whole tree has to fail.
            result.fatal = stop.message
    else:
        result = ToolFinished(call_id=call_id, outcome="done", content=as_text(child.ending.output))
    return [finished, result]


def _failure(child: Run, stop: RunStopping) -> str:
    """Return what the parent's model is told, with the effects that it must not have repeated."""
    text = f"Error: {child.request.agent} ended as {stop.code}: {stop.message}"
    acted = [each for each in child.calls.effects if each.outcome in ("done", "reused", "unknown")]
    if acted:
        listed = ", ".join(f"{effect.tool} ({effect.outcome})" for effect in acted)
        text += f"\nBefore that it called: {listed}. Do not have these repeated."
    return text


def _share_of_limits(run: Run, rules: Rules) -> LimitOverrides | None:
    """Return the next child's limits, or None if nothing is left for it.

    Children split what their parent has left, so a tree needs no shared row to stay in its cap.
    The parent spends nothing while they run, and gets back what they do not use.
    """
    calls = run.calls.open.values()
    lent = [call.child.request.limits or LimitOverrides() for call in calls if call.child]
    yet_to_start = sum(not call.child and _delegates(call, rules) for call in calls)
    shares = min(yet_to_start, rules.limits.max_children - run.calls.children_started)

    max_cost_usd = max_tokens = max_seconds = None
    if rules.max_cost is not None:
        cost_lent = sum(nanos(limits.max_cost_usd or 0) for limits in lent)
        cost = (rules.max_cost - run.usage.priced - cost_lent) // shares
        if cost < 1:
            return None
        max_cost_usd = dollars(cost)
    if rules.limits.max_tokens is not None:
        tokens_lent = sum(limits.max_tokens or 0 for limits in lent)
        max_tokens = (rules.limits.max_tokens - run.usage.tokens - tokens_lent) // shares
        if max_tokens < 1:
            return None
    if rules.max_work is not None:
        max_seconds = max(rules.max_work - run.times.worked, 1) / SECOND
    return LimitOverrides(
        max_depth=rules.limits.max_depth - 1,
        max_cost_usd=max_cost_usd,
        max_tokens=max_tokens,
        max_seconds=max_seconds,
    )


def _delegates(call: Call, rules: Rules) -> bool:
    rule = rules.tools.get(call.tool)
    return rule is not None and rule.delegates
