"""Starting a child, and what its parent learns when it ends."""

from dataclasses import asdict

from runkeel.core.calls import Call
from runkeel.core.entries import ChildFinished, ChildStarted, Entry, RunStopping, ToolFinished
from runkeel.core.jsontext import Json, as_text
from runkeel.core.money import dollars, nanos
from runkeel.core.rules import Rules
from runkeel.core.run import Run
from runkeel.core.times import SECOND

CHILD_PREFIX = "runkeel:child"
RECALL = RunStopping(code="cancelled", message="its parent ended")
_INHERITED = ("tenant", "context", "metadata", "reply_to", "dry_run", "deadline", "data_subject")


def spawn(run: Run, call: Call, rules: Rules, agent: str, task: str) -> Entry:
    if rules.limits.max_depth < 1:
        return call.resulted("invalid", "Error: delegation is nested too deeply. Do this yourself.")
    if run.children >= rules.limits.max_children:
        limit = rules.limits.max_children
        return call.resulted("invalid", f"Error: this run has used its {limit} delegations.")
    limits = _share(run, rules)
    if limits is None:
        return call.resulted("invalid", "Error: the budget has nothing left to delegate.")
    request = {name: run.request[name] for name in _INHERITED if name in run.request}
    run_id = call.name(CHILD_PREFIX, 0)
    return ChildStarted(
        call=call.id, request=request | {"run_id": run_id, "agent": agent, "input": task, **limits}
    )


def _share(run: Run, rules: Rules) -> Json | None:
    """Children split what their parent has left, so a tree needs no shared row to stay in its cap.

    The parent spends nothing while they run, and gets back what they do not use.
    """
    running = [c.child.request["limits"] for c in run.open_calls.values() if c.child]
    due = sum(
        not call.child and call.tool in rules.tools and rules.tools[call.tool].delegates
        for call in run.open_calls.values()
    )
    due = min(due, rules.limits.max_children - run.children)
    limits: Json = {"max_depth": rules.limits.max_depth - 1}
    if rules.max_cost is not None:
        lent = sum(nanos(share.get("max_cost_usd", 0)) for share in running)
        cost = (rules.max_cost - run.usage.priced - lent) // due
        if cost < 1:
            return None
        limits["max_cost_usd"] = dollars(cost)
    if rules.limits.max_tokens is not None:
        lent = sum(share.get("max_tokens", 0) for share in running)
        limits["max_tokens"] = (rules.limits.max_tokens - run.usage.tokens - lent) // due
        if limits["max_tokens"] < 1:
            return None
    if rules.max_work is not None:
        limits["max_seconds"] = max(rules.max_work - run.worked, 1) / SECOND
    return {"limits": limits}


def returned(child: Run) -> list[Entry]:
    """The signal from a finished child to its parent."""
    assert child.parent is not None
    call = child.parent["call"]
    if child.stop:
        problem = (
            f"Error: {child.request['agent']} ended as {child.stop.code}: {child.stop.message}"
        )
        if acted := [x for x in child.effects if x["outcome"] in ("done", "reused", "unknown")]:
            listed = ", ".join(f"{effect['tool']} ({effect['outcome']})" for effect in acted)
            problem += f"\nBefore that it called: {listed}. Do not have these repeated."
        result = ToolFinished(call=call, outcome="failed", content=problem)
    else:
        result = ToolFinished(call=call, outcome="done", content=as_text(child.output))
    usage = asdict(child.usage)
    return [
        ChildFinished(call=call, usage=usage, effects=child.effects, worked=child.worked),
        result,
    ]
