"""A journal retold as the moments that a person cares about."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from runkeel.core import jsontext
from runkeel.core.calls import Call
from runkeel.core.entries import (
    CallEntry,
    ChildFinished,
    ChildStarted,
    ContentChecked,
    DecisionRefused,
    EarlierInputChecked,
    Entry,
    FreshResultsCut,
    HandedOver,
    InstructionsFailed,
    InstructionsWritten,
    LateAttemptEnded,
    ModelCallDelayed,
    ModelCallEnded,
    ModelCallFailed,
    ModelFellBack,
    ModelReplied,
    ModelsStartedOver,
    OldResultsCleared,
    PlanChanged,
    PriceCorrected,
    RunEnded,
    RunRequested,
    RunResumed,
    RunRetried,
    RunStopping,
    RunWaiting,
    ToolAttemptFailed,
    ToolCallDelayed,
    ToolFinished,
    ToolReconciled,
    ToolStarted,
    UnansweredLeftOut,
    VersionChosen,
    VersionMoved,
    VoteCast,
    WaitOpened,
    WaitSettled,
    WhatIfBegan,
)
from runkeel.core.jsontext import as_text
from runkeel.core.run import Run
from runkeel.core.times import SECOND, timestamp
from runkeel.core.typed_json import to_json
from runkeel.core.versions import label_of
from runkeel.core.waits import (
    ApprovalWait,
    DeferredWait,
    QuestionWait,
    SleepWait,
    UnknownOutcomeWait,
    read_wait,
)
from runkeel.reports.moments import Moment
from runkeel.reports.text import utc
from runkeel.store.reportable import usd

_VERDICTS_IN_WORDS = {
    "approve": "approved",
    "reject": "rejected",
    "done": "resolved as done",
    "retry": "resolved as safe to run again",
    "failed": "resolved as failed",
}
_WORDS_BY_TOPIC = {
    SleepWait.topic: {"expired": "wakes", "abandoned": "stops sleeping"},
    DeferredWait.topic: {
        "done": "completed",
        "failed": "completed with an error",
        "expired": "timed out",
        "abandoned": "stops waiting",
    },
}
_WAITS_FOR = {
    "session": "the session's earlier runs",
    "pause": "the end of an operator's pause",
    "not_before": "its starting time",
    "budget": "room in the tenant's budget",
    "key": "another run's call with the same business key",
}
_UNTROUBLED_OUTCOMES = ("done", "reused", "simulated")


def retell(entries: Iterable[Entry]) -> tuple[Run, list[Moment]]:
    """Return the run's state, and its timeline."""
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
    """Yield an entry's moments, if it has any. `run` is the state just before it."""
    if isinstance(entry, ModelCallEnded):
        yield from _of_model(run, entry)
    elif isinstance(entry, CallEntry):
        call = run.calls.open[entry.call_id]
        if moment := _of_call(call, entry):
            yield replace(moment, call=call.id, tool=call.tool)
    elif moment := _of_run(run, entry):
        yield moment


def _of_model(run: Run, entry: ModelCallEnded) -> Iterator[Moment]:
    assert run.model.reservation is not None
    model_moment = partial(
        Moment,
        seconds=(entry.at - run.model.reservation.at) / SECOND,
        cost_usd=usd(entry.cost),
        model=entry.model,
        input_tokens=entry.input_tokens,
        cached_tokens=entry.cached_tokens,
        output_tokens=entry.output_tokens,
        estimated=entry.estimated,
    )
    if isinstance(entry, ModelCallFailed):
        headline = f"{entry.model} failed: {entry.reason}"
        # One failure is not yet an outage.
        is_outage = entry.outage and run.model.outage
        text = f"{entry.message}\n{entry.outage}" if is_outage else entry.message
        yield model_moment("model_failed", headline, text, trouble=True)
    elif isinstance(entry, ModelReplied):
        step = run.usage.steps + 1
        notes = [f"{name} x{count}" for name, count in (entry.hosted or {}).items()]
        notes += ["summarised the history"] if run.model.reservation.summarises is not None else []
        notes += {"length": ["cut off"], "refusal": ["refused"]}.get(entry.ending, [])
        headline = ", ".join([f"step {step}: {entry.model}", *notes])
        yield model_moment("step", headline, entry.text, trouble=entry.ending != "stop")
        for position, call in enumerate(entry.calls or (), 1):
            yield Moment(
                "call",
                f"calls {call.tool}",
                arguments=_arguments(call.arguments_text),
                call=f"{step}.{position}",
                tool=call.tool,
                effect=call.effect,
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
                trouble=outcome not in _UNTROUBLED_OUTCOMES,
                outcome=outcome,
                state=entry.state,
            )
        case WaitOpened():
            return _asked(call, entry)
        case VoteCast():
            return _voted(call, entry)
        case WaitSettled():
            return _settled(call, entry)
        case ToolAttemptFailed():
            headline = f"{call.tool}: no result ({entry.reason.replace('_', ' ')})"
            return Moment("stumbled", headline, entry.message, trouble=True)
        case ToolCallDelayed(until=int(until)):
            return Moment("waiting", f"{call.tool} asks not to run before {timestamp(until)}")
        case ToolCallDelayed() if not call.attempts.has_been_in_line:  # A long wait is told once.
            return Moment("waiting", f"{call.tool} waits for its rate or max_concurrency")
        case ToolStarted(retry=str()):
            return Moment("retry", f"{call.tool} runs again")
        case LateAttemptEnded():
            return Moment("late_result", f"{call.tool} ended after its time-out")
        case ToolReconciled():
            found = ": it never took effect" if entry.retry else ""
            return Moment("reconciled", f"{call.tool} was looked up by its reconcile hook{found}")
        case ChildStarted(request=request):
            child = request.run_id
            return Moment("child", f"starts {request.agent} as {child}", child_run_id=child)
        case ChildFinished(usage=usage) if call.child:
            return Moment(
                "returned",
                f"{call.child.request.agent} ended",
                child_run_id=call.child.request.run_id,
                seconds=(entry.at - call.child.started_at) / SECOND,
                cost_usd=usd(usage.cost),
            )
    return None


def _asked(call: Call, entry: WaitOpened) -> Moment:
    asked = partial(Moment, "asked", wait_id=entry.wait_id)
    wait = read_wait(entry.topic, entry.details)
    match wait:
        case ApprovalWait():
            by_whom = f" by {wait.terms}" if wait.approvers or wait.quorum > 1 else ""
            headline = f"{call.tool} needs approval{by_whom}"
            return asked(headline, wait.summary, arguments=wait.arguments)
        case QuestionWait():
            return asked("asks a question", wait.question)
        case UnknownOutcomeWait():
            headline = f"the outcome of {call.tool} is unknown"
            return asked(headline, wait.reason, trouble=True, arguments=wait.arguments)
        case SleepWait():
            return Moment("waiting", f"{call.tool} sleeps until {_expiry(entry)}")
        case DeferredWait():
            headline = f"{call.tool} waits for its result until {_expiry(entry)}"
            return Moment("waiting", headline, f"idempotency key {wait.idempotency_key}")
    return asked(f"{call.tool} waits for its {wait.noun}")


def _voted(call: Call, entry: VoteCast) -> Moment:
    signed = ", signed" if entry.signature else ""
    headline = f"{call.tool} has a yes from {entry.by}{signed}, and needs {entry.missing} more"
    return Moment("voted", headline, entry.comment, wait_id=entry.wait_id, by=entry.by)


def _expiry(opened: WaitOpened) -> str:
    assert opened.expires_at is not None
    return utc(timestamp(opened.expires_at))


def _settled(call: Call, entry: WaitSettled) -> Moment:
    topic = call.wait.subject.topic if call.wait else ""
    words = _VERDICTS_IN_WORDS | _WORDS_BY_TOPIC.get(topic, {})
    headline = f"{call.tool} {words.get(entry.verdict, entry.verdict)}"
    if entry.replaced_by:
        headline = f"{call.tool} edited"
    if entry.by:
        headline += f" by {' and '.join(entry.approved_by or [entry.by])}"
    if entry.signature:
        headline += ", signed"
    if entry.replaced_by:
        headline += ", so it is asked again"
    elif entry.arguments is not None:
        headline += ", with other arguments"
    return Moment(
        "settled",
        headline,
        entry.comment,
        seconds=(entry.at - call.wait.opened_at) / SECOND if call.wait else None,
        wait_id=entry.wait_id,
        verdict=entry.verdict,
        by=entry.by,
        arguments=entry.arguments,
    )


def _delayed(entry: ModelCallDelayed) -> Moment | None:
    if entry.outage:
        return Moment("waiting", str(entry.outage), trouble=True)
    if entry.reason == "rate_limit":
        return Moment("waiting", "waits for the provider's rate limit")
    return None


def _of_run(run: Run, entry: Entry) -> Moment | None:
    match entry:
        case RunRequested(request=request) if entry.what_if_of and not entry.parent:
            headline = f"request for {request.agent}, copied from {entry.what_if_of}"
            return Moment("request", headline, as_text(request.input))
        case RunRequested(request=request):
            headline = f"{'dry run' if request.dry_run else 'request'} for {request.agent}"
            return Moment("request", headline, as_text(request.input))
        case RunResumed(reason="takeover"):
            why = "The worker that had the run lost its lease. The run goes on from its journal."
            return Moment("takeover", f"taken over by {entry.worker}", why, trouble=True)
        case WhatIfBegan():
            agent = label_of(run.agent, entry.agent_version)
            by_whom = f", for {entry.by}" if entry.by else ""
            headline = f"what if: goes on from step {run.usage.steps + 1} as {agent}{by_whom}"
            remark = "All before this was the other run's. From here on it is a dry run."
            return Moment("what_if", headline, remark, by=entry.by)
        case RunRetried():
            by_whom = f" by {entry.by}" if entry.by else ""
            tools = ", ".join(call.tool for call in run.calls.provisional())
            remade = f"These calls are made again: {tools}" if tools else None
            return Moment("retried", f"retried as {entry.run_id}{by_whom}", remade, by=entry.by)
        case ContentChecked() if entry.verdict != "pass":
            done = "sent back for repair" if entry.verdict == "repair" else "blocked"
            return Moment("check", f"{entry.stage} {done}", entry.message, trouble=True)
        case InstructionsWritten(text=str(text)):  # Not shown, as they may quote the `context`.
            return Moment("instructions", f"gets its instructions, of {len(text):,} characters")
        case InstructionsFailed() if not run.instructions.failures:  # A long wait is told once.
            return Moment("instructions", "gets no instructions", entry.message, trouble=True)
        case PlanChanged() if entry.replan or run.notes.plan is None:
            headline = "rewrites the plan" if entry.replan else "writes a plan"
            return Moment("plan", headline, plan=[to_json(item) for item in entry.items])
        case HandedOver():
            return Moment("handover", f"hands over to {label_of(entry.agent, entry.agent_version)}")
        case VersionChosen():
            whose = "its session's" if entry.is_the_sessions else "the"
            return Moment("version", f"gets {whose} version {entry.agent_version}")
        case VersionMoved():
            headline = f"moves to {label_of(run.agent, entry.agent_version)}"
            return Moment("version", headline, f"No worker serves {entry.previous} any more.")
        case ModelFellBack():
            return Moment("fallback", "falls back to the next model", trouble=True)
        case ModelsStartedOver():
            return Moment("fallback", "goes back to its first model", trouble=True)
        case ModelCallDelayed() if not run.model.delays:  # A long wait is told once.
            return _delayed(entry)
        case OldResultsCleared():
            return Moment("compacted", "old tool results are left out of the prompt")
        case EarlierInputChecked(passed=False):
            headline = "an earlier turn's input has not passed its guardrails, and is dropped"
            return Moment("check", headline, trouble=True)
        case UnansweredLeftOut():
            headline = "tries again without the earlier inputs that no model has answered"
            return Moment("compacted", headline, trouble=True)
        case FreshResultsCut():
            headline = f"the latest results are cut to {entry.characters:,} characters each"
            return Moment("compacted", headline)
        case PriceCorrected():
            headline = f"{entry.model} has been billed at {entry.percent:,}% of its price"
            advice = "Calls under a cap reserve more, until Model(price=...) gives the real one."
            return Moment("repriced", headline, advice, trouble=True)
        case RunWaiting() if what := _WAITS_FOR.get(entry.reason.partition(":")[0]):
            return Moment("waiting", f"waits for {what}")
        case DecisionRefused():
            headline = f"a {entry.command} command was refused: {entry.code}"
            return Moment("refused", headline, entry.message, trouble=True)
        case RunStopping() if not run.ending.stop:
            return Moment("stopped", f"stops: {entry.code}", entry.message, trouble=True)
        case RunEnded():
            seconds = (entry.at - run.times.requested_at) / SECOND
            return Moment(
                "finished", entry.status, seconds=seconds, trouble=entry.status != "completed"
            )
    return None
