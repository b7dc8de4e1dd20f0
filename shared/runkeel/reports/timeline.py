"""A journal as the moments that a person cares about.

Every moment has `at`, `step`, `kind`, `headline`, `text`, `seconds`, `cost_usd` and `trouble`, so
a reader can show one of a kind that it does not know. Some kinds add `call`, `tool`, `arguments`,
`outcome`, `wait_id`, `verdict`, `by`, `child_run_id`, `state`, `plan` or token counts.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from runkeel.core import jsontext
from runkeel.core.calls import Call
from runkeel.core.entries import (
    ChildFinished,
    ChildStarted,
    ContentChecked,
    DecisionRefused,
    Entry,
    HandedOver,
    ModelCallEnded,
    ModelCallFailed,
    ModelFellBack,
    ModelReplied,
    OldResultsCleared,
    PlanChanged,
    RunEnded,
    RunRequested,
    RunResumed,
    RunRetried,
    RunStopping,
    RunWaiting,
    ToolAttemptFailed,
    ToolFinished,
    ToolReconciled,
    ToolStarted,
    WaitOpened,
    WaitSettled,
)
from runkeel.core.jsontext import Json, as_text
from runkeel.core.run import Run
from runkeel.core.times import SECOND, timestamp
from runkeel.store.listings import usd

_VERDICTS = {
    "approve": "approved",
    "reject": "rejected",
    "done": "resolved as done",
    "retry": "resolved as safe to run again",
    "failed": "resolved as failed",
}
_PARKED = {
    "session": "the session's earlier runs",
    "not_before": "its starting time",
    "budget": "room in the tenant's budget",
    "key": "another run's call with the same business key",
}
_FINE = ("done", "reused", "simulated")


def retell(entries: Iterable[Entry]) -> tuple[Run, list[Json]]:
    """The run's state, and its timeline."""
    run, timeline = Run(), []
    for entry in entries:
        moments = list(_moments(run, entry))
        run.apply(entry)
        timeline += [{"at": timestamp(entry.at), "step": run.usage.steps, **m} for m in moments]
    return run, timeline


def _moment(kind: str, headline: str, text: str | None = None, **more: Any) -> Json:
    usual = {"text": text or None, "seconds": None, "cost_usd": None, "trouble": False}
    return {"kind": kind, "headline": headline} | usual | more


def _moments(run: Run, entry: Entry) -> Iterator[Json]:
    """`run` is the state just before the entry."""
    if isinstance(entry, ModelCallEnded):
        yield from _of_model(run, entry)
    elif (call_id := getattr(entry, "call", None)) is not None:
        call = run.open_calls[call_id]
        if moment := _of_call(call, entry):
            yield moment | {"call": call.id, "tool": call.tool}
    elif moment := _of_run(run, entry):
        yield moment


def _of_model(run: Run, entry: ModelCallEnded) -> Iterator[Json]:
    assert run.reservation is not None
    counts = ("model", "input_tokens", "cached_tokens", "output_tokens", "estimated")
    spent = {name: getattr(entry, name) for name in counts}
    spent |= {"seconds": (entry.at - run.reservation.at) / SECOND, "cost_usd": usd(entry.cost)}
    if isinstance(entry, ModelCallFailed):
        headline = f"{entry.model} failed: {entry.reason}"
        yield _moment("model_failed", headline, entry.message, trouble=True, **spent)
    elif isinstance(entry, ModelReplied):
        step = run.usage.steps + 1
        notes = [f"{name} x{count}" for name, count in (entry.hosted or {}).items()]
        notes += ["summarised the history"] if run.reservation.summarises is not None else []
        notes += {"length": ["cut off"], "refusal": ["refused"]}.get(entry.ending, [])
        headline = ", ".join([f"step {step}: {entry.model}", *notes])
        yield _moment("step", headline, entry.text, trouble=entry.ending != "stop", **spent)
        for position, (_, tool, text, effect) in enumerate(entry.calls or (), 1):
            made = {"call": f"{step}.{position}", "tool": tool, "effect": effect}
            yield _moment("call", f"calls {tool}", arguments=_arguments(text), **made)


def _arguments(text: str) -> Any:
    try:
        return jsontext.parse(text or "{}")
    except ValueError:
        return text


def _of_call(call: Call, entry: Entry) -> Json | None:
    match entry:
        case ToolFinished(outcome=outcome):
            more = {"outcome": outcome, "seconds": entry.seconds, "state": entry.state}
            headline = f"{call.tool}: {outcome}"
            return _moment("result", headline, entry.content, trouble=outcome not in _FINE, **more)
        case WaitOpened():
            return _asked(call, entry)
        case WaitSettled():
            return _settled(call, entry)
        case ToolAttemptFailed():
            headline = f"{call.tool}: no result ({entry.reason.replace('_', ' ')})"
            return _moment("stumbled", headline, entry.message, trouble=True)
        case ToolStarted(retry=str()):
            return _moment("retry", f"{call.tool} runs again")
        case ToolReconciled():
            found = ": it never took effect" if entry.retry else ""
            return _moment("reconciled", f"{call.tool} was looked up by its reconcile hook{found}")
        case ChildStarted(request=request):
            child = request["run_id"]
            return _moment("child", f"starts {request['agent']} as {child}", child_run_id=child)
        case ChildFinished(usage=usage) if call.child:
            return _moment(
                "returned",
                f"{call.child.request['agent']} ended",
                child_run_id=call.child.request["run_id"],
                seconds=(entry.at - call.child.at) / SECOND,
                cost_usd=usd(usage["cost"]),
            )
    return None


def _asked(call: Call, entry: WaitOpened) -> Json:
    details = entry.details
    if entry.topic == "question":
        return _moment("asked", "asks a question", details["question"], wait_id=entry.wait)
    more = {"wait_id": entry.wait, "arguments": details["arguments"]}
    if entry.topic == "unknown":
        headline = f"the outcome of {call.tool} is unknown"
        return _moment("asked", headline, details["reason"], trouble=True, **more)
    whose = f" by {' or '.join(details['approvers'])}" if details.get("approvers") else ""
    return _moment("asked", f"{call.tool} needs approval{whose}", details["summary"], **more)


def _settled(call: Call, entry: WaitSettled) -> Json:
    headline = f"{call.tool} {_VERDICTS.get(entry.verdict, entry.verdict)}"
    headline += f" by {entry.by}" * bool(entry.by) + ", signed" * bool(entry.signature)
    more: Json = {"wait_id": entry.wait, "verdict": entry.verdict, "by": entry.by}
    if call.wait:
        more["seconds"] = (entry.at - call.wait.at) / SECOND
    if entry.arguments is not None:
        headline, more["arguments"] = f"{headline}, with other arguments", entry.arguments
    return _moment("settled", headline, entry.comment, **more)


def _of_run(run: Run, entry: Entry) -> Json | None:
    match entry:
        case RunRequested(request=request):
            headline = (
                f"{'dry run' if request.get('dry_run') else 'request'} for {request['agent']}"
            )
            return _moment("request", headline, as_text(request["input"]))
        case RunResumed(reason="takeover"):
            why = "The worker that had the run lost its lease. The run goes on from its journal."
            return _moment("takeover", f"taken over by {entry.worker}", why, trouble=True)
        case RunRetried():
            headline = f"retried as {entry.run_id}" + f" by {entry.by}" * bool(entry.by)
            return _moment("retried", headline, by=entry.by)
        case ContentChecked() if entry.verdict != "pass":
            done = "sent back for repair" if entry.verdict == "repair" else "blocked"
            return _moment("check", f"{entry.stage} {done}", entry.message, trouble=True)
        case PlanChanged() if entry.replan or run.plan is None:
            headline = "rewrites the plan" if entry.replan else "writes a plan"
            return _moment("plan", headline, plan=entry.items)
        case HandedOver():
            return _moment("handover", f"hands over to {entry.agent}")
        case ModelFellBack():
            return _moment("fallback", "falls back to the next model", trouble=True)
        case OldResultsCleared():
            return _moment("compacted", "old tool results are left out of the prompt")
        case RunWaiting() if what := _PARKED.get(entry.reason.partition(":")[0]):
            return _moment("waiting", f"waits for {what}")
        case DecisionRefused():
            headline = f"a {entry.command} command was refused: {entry.code}"
            return _moment("refused", headline, entry.message, trouble=True)
        case RunStopping() if not run.stop:
            return _moment("stopped", f"stops: {entry.code}", entry.message, trouble=True)
        case RunEnded():
            seconds = (entry.at - run.requested_at) / SECOND
            return _moment(
                "finished", entry.status, seconds=seconds, trouble=entry.status != "completed"
            )
    return None
