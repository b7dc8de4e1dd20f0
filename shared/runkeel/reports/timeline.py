"""A journal retold as the moments that a person cares about."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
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
from runkeel.core.jsontext import as_text
from runkeel.core.run import Run
from runkeel.core.times import SECOND, timestamp
from runkeel.reports.moments import Moment
from runkeel.store.reportable import usd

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


def retell(entries: Iterable[Entry]) -> tuple[Run, list[Moment]]:
    """The run's state, and its timeline."""
    run, timeline = Run(), []
    for entry in entries:
        moments = list(_moments(run, entry))
        run.apply(entry)
        timeline += [
            replace(moment, at=timestamp(entry.at), step=run.usage.steps, text=moment.text or None)
            for moment in moments
        ]
    return run, timeline


def _moments(run: Run, entry: Entry) -> Iterator[Moment]:
    """`run` is the state just before the entry."""
    if isinstance(entry, ModelCallEnded):
        yield from _of_model(run, entry)
    elif (call_id := getattr(entry, "call", None)) is not None:
        call = run.open_calls[call_id]
        if moment := _of_call(call, entry):
            yield replace(moment, call=call.id, tool=call.tool)
    elif moment := _of_run(run, entry):
        yield moment


def _of_model(run: Run, entry: ModelCallEnded) -> Iterator[Moment]:
    assert run.reservation is not None
    model_moment = partial(
        Moment,
        seconds=(entry.at - run.reservation.at) / SECOND,
        cost_usd=usd(entry.cost),
        model=entry.model,
        input_tokens=entry.input_tokens,
        cached_tokens=entry.cached_tokens,
        output_tokens=entry.output_tokens,
        estimated=entry.estimated,
    )
    if isinstance(entry, ModelCallFailed):
        headline = f"{entry.model} failed: {entry.reason}"
        yield model_moment("model_failed", headline, entry.message, trouble=True)
    elif isinstance(entry, ModelReplied):
        step = run.usage.steps + 1
        notes = [f"{name} x{count}" for name, count in (entry.hosted or {}).items()]
        notes += ["summarised the history"] if run.reservation.summarises is not None else []
        notes += {"length": ["cut off"], "refusal": ["refused"]}.get(entry.ending, [])
        headline = ", ".join([f"step {step}: {entry.model}", *notes])
        yield model_moment("step", headline, entry.text, trouble=entry.ending != "stop")
        for position, (_, tool, text, effect) in enumerate(entry.calls or (), 1):
            yield Moment(
                "call",
                f"calls {tool}",
                arguments=_arguments(text),
                call=f"{step}.{position}",
                tool=tool,
                effect=effect,
            )


def _arguments(text: str) -> Any:
    try:
        return jsontext.parse(text or "{}")
    except ValueError:
        return text


def _of_call(call: Call, entry: Entry) -> Moment | None:
    match entry:
        case ToolFinished(outcome=outcome):
            headline = f"{call.tool}: {outcome}"
            return Moment(
                "result",
                headline,
                entry.content,
                seconds=entry.seconds,
                trouble=outcome not in _FINE,
                outcome=outcome,
                state=entry.state,
            )
        case WaitOpened():
            return _asked(call, entry)
        case WaitSettled():
            return _settled(call, entry)
        case ToolAttemptFailed():
            headline = f"{call.tool}: no result ({entry.reason.replace('_', ' ')})"
            return Moment("stumbled", headline, entry.message, trouble=True)
        case ToolStarted(retry=str()):
            return Moment("retry", f"{call.tool} runs again")
        case ToolReconciled():
            found = ": it never took effect" if entry.retry else ""
            return Moment("reconciled", f"{call.tool} was looked up by its reconcile hook{found}")
        case ChildStarted(request=request):
            child = request["run_id"]
            return Moment("child", f"starts {request['agent']} as {child}", child_run_id=child)
        case ChildFinished(usage=usage) if call.child:
            return Moment(
                "returned",
                f"{call.child.request['agent']} ended",
                child_run_id=call.child.request["run_id"],
                seconds=(entry.at - call.child.at) / SECOND,
                cost_usd=usd(usage["cost"]),
            )
    return None


def _asked(call: Call, entry: WaitOpened) -> Moment:
    details = entry.details
    if entry.topic == "question":
        return Moment("asked", "asks a question", details["question"], wait_id=entry.wait)
    asked = partial(Moment, "asked", wait_id=entry.wait, arguments=details["arguments"])
    if entry.topic == "unknown":
        headline = f"the outcome of {call.tool} is unknown"
        return asked(headline, details["reason"], trouble=True)
    whose = f" by {' or '.join(details['approvers'])}" if details.get("approvers") else ""
    return asked(f"{call.tool} needs approval{whose}", details["summary"])


def _settled(call: Call, entry: WaitSettled) -> Moment:
    headline = f"{call.tool} {_VERDICTS.get(entry.verdict, entry.verdict)}"
    if entry.by:
        headline += f" by {entry.by}"
    if entry.signature:
        headline += ", signed"
    if entry.arguments is not None:
        headline += ", with other arguments"
    return Moment(
        "settled",
        headline,
        entry.comment,
        seconds=(entry.at - call.wait.at) / SECOND if call.wait else None,
        wait_id=entry.wait,
        verdict=entry.verdict,
        by=entry.by,
        arguments=entry.arguments,
    )


def _of_run(run: Run, entry: Entry) -> Moment | None:
    match entry:
        case RunRequested(request=request):
            headline = (
                f"{'dry run' if request.get('dry_run') else 'request'} for {request['agent']}"
            )
            return Moment("request", headline, as_text(request["input"]))
        case RunResumed(reason="takeover"):
            why = "The worker that had the run lost its lease. The run goes on from its journal."
            return Moment("takeover", f"taken over by {entry.worker}", why, trouble=True)
        case RunRetried():
            headline = f"retried as {entry.run_id}" + f" by {entry.by}" * bool(entry.by)
            return Moment("retried", headline, by=entry.by)
        case ContentChecked() if entry.verdict != "pass":
            done = "sent back for repair" if entry.verdict == "repair" else "blocked"
            return Moment("check", f"{entry.stage} {done}", entry.message, trouble=True)
        case PlanChanged() if entry.replan or run.plan is None:
            headline = "rewrites the plan" if entry.replan else "writes a plan"
            return Moment("plan", headline, plan=entry.items)
        case HandedOver():
            return Moment("handover", f"hands over to {entry.agent}")
        case ModelFellBack():
            return Moment("fallback", "falls back to the next model", trouble=True)
        case OldResultsCleared():
            return Moment("compacted", "old tool results are left out of the prompt")
        case RunWaiting() if what := _PARKED.get(entry.reason.partition(":")[0]):
            return Moment("waiting", f"waits for {what}")
        case DecisionRefused():
            headline = f"a {entry.command} command was refused: {entry.code}"
            return Moment("refused", headline, entry.message, trouble=True)
        case RunStopping() if not run.stop:
            return Moment("stopped", f"stops: {entry.code}", entry.message, trouble=True)
        case RunEnded():
            seconds = (entry.at - run.requested_at) / SECOND
            return Moment(
                "finished", entry.status, seconds=seconds, trouble=entry.status != "completed"
            )
    return None
