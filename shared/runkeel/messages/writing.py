"""The events that journal entries give rise to, each built from its model."""

from typing import TypedDict

from runkeel.core.entries import (
    DecisionRefused,
    Entry,
    RunEnded,
    RunStarted,
    RunStopping,
    StepReported,
    VoteCast,
    WaitOpened,
    WaitSettled,
)
from runkeel.core.jsontext import Json
from runkeel.core.money import dollars
from runkeel.core.run import Run
from runkeel.core.times import SECOND, timestamp
from runkeel.core.typed_json import to_json
from runkeel.core.usage import EffectRecord, Usage
from runkeel.core.waits import Wait, read_wait
from runkeel.core.waits.votes import ApprovalVoted
from runkeel.core.wire.events import EventData
from runkeel.messages import events
from runkeel.messages.envelopes import EventDraft


class _RunFields(TypedDict):
    """The fields that say which run an event is about."""

    tenant: str
    run_id: str
    agent: str
    metadata: Json


def event_for(run: Run, entry: Entry) -> EventDraft[EventData] | None:
    """Return the event that an entry publishes, if any. `run` is the state just before it."""
    match entry:
        case RunEnded():
            return run_finished(run, entry)
        case WaitOpened():
            return _wait_opened(run, entry)
        case VoteCast():
            return _vote_cast(run, entry)
        case WaitSettled():
            wait = run.calls.open[entry.call_id].wait
            assert wait is not None
            return wait_settled(run, wait.subject, entry) if wait.subject.settled_event else None
        case DecisionRefused():
            ids = {**_run_fields(run), **entry.ids}
            rejected = command_rejected(entry.command, entry.code, entry.message, ids)
            return _draft(run, entry, rejected, about=str(entry.at))
        case RunStarted() if run.request.progress:
            started = events.RunStarted(
                **_run_fields(run),
                command_id=run.request.command_id,
                session_id=run.request.session_id,
            )
            return _draft(run, entry, started)
        case StepReported():
            return _draft(run, entry, _step_finished(run), about=str(run.usage.steps))
    return None


def run_finished(run: Run, ended: RunEnded) -> EventDraft[events.RunFinished]:
    stop = run.ending.stop
    cancel_command_id = stop.command_id if stop else None
    data: events.RunFinished = events.RunFinished(
        **_run_fields(run),
        command_id=run.request.command_id or cancel_command_id,
        session_id=run.request.session_id,
        status=ended.status,
        output=run.ending.output,
        error=public_error(stop) if stop else None,
        effects=[public_effect(effect) for effect in run.calls.effects],
        usage=public_usage(run.usage, run.calls.failed),
        cancel_command_id=cancel_command_id,
        interrupted_by=stop.interrupted_by if stop else None,
        dry_run=run.request.dry_run,
        what_if_of=run.what_if_of,
        parent_run_id=run.parent.run_id if run.parent else None,
        batch=run.batch,
        agent_version=run.agent_version,
        last_agent=run.agent,
    )
    # A caller's reply subject gets one `run.finished`: that of the run which it asked for.
    reply_to = None if run.parent else run.request.reply_to
    return EventDraft(
        data,
        ended.at,
        reply_to=reply_to,
        traceparent=run.traceparent,
        request_digest=run.callers_digest,
    )


def wait_settled(run: Run, wait: Wait, settled: WaitSettled) -> EventDraft[EventData]:
    assert wait.settled_event is not None
    data = wait.settled_event.model_validate(
        _wait_fields(run, wait, settled.wait_id)
        | {"verdict": settled.verdict, "by": settled.by, "command_id": settled.command_id}
        | wait.settled_fields(settled)
    )
    return _draft(run, settled, data, about=settled.wait_id)


def command_rejected(command: str, code: str, message: str, ids: Json) -> events.CommandRejected:
    """Return the data of a rejection. `ids` are echoed, so that its sender can recognise it."""
    error = events.Error(code=code, message=message, retryable=False)
    return events.CommandRejected(**ids, command=command, error=error)


def public_usage(usage: Usage, failed_tool_calls: int) -> events.Usage:
    return events.Usage(
        steps=usage.steps,
        tool_calls=usage.tool_calls,
        failed_tool_calls=failed_tool_calls,
        retries=usage.retries,
        input_tokens=usage.input_tokens,
        cached_tokens=usage.cached_tokens,
        output_tokens=usage.output_tokens,
        cost_usd=None if usage.cost is None else dollars(usage.cost),
        estimated=usage.estimated,
    )


def public_error(stop: RunStopping) -> events.Error:
    return events.Error(code=stop.code, message=stop.message, retryable=stop.retryable)


def public_effect(effect: EffectRecord) -> events.Effect:
    return events.Effect.model_validate(to_json(effect))


def _wait_opened(run: Run, opened: WaitOpened) -> EventDraft[EventData] | None:
    wait = read_wait(opened.topic, opened.details)
    if wait.opened_event is None:
        return None
    fields = _wait_fields(run, wait, opened.wait_id) | wait.opened_fields()
    if opened.expires_at is not None:
        fields["expires_at"] = timestamp(opened.expires_at)
    data = wait.opened_event.model_validate(fields)
    return _draft(run, opened, data, about=opened.wait_id)


def _vote_cast(run: Run, vote: VoteCast) -> EventDraft[EventData]:
    call = run.calls.open[vote.call_id]
    assert call.wait is not None
    ids = _wait_fields(run, call.wait.subject, vote.wait_id)
    ids["approval_id"] = vote.wait_id  # For an unknown outcome, beside its `call_id`.
    data = ApprovalVoted(
        **ids,
        tool=call.tool,
        by=vote.by,
        missing=vote.missing,
        comment=vote.comment,
        command_id=vote.command_id,
    )
    return _draft(run, vote, data, about=f"{vote.wait_id}/{vote.missing}")


def _step_finished(run: Run) -> events.StepFinished:
    assert run.model.last_exchange is not None
    reservation, reply = run.model.last_exchange
    plan = run.notes.plan
    return events.StepFinished(
        **_run_fields(run),
        step=run.usage.steps,
        model=reply.model,
        tools=[
            events.StepTool(tool=call.tool, outcome=result.outcome, seconds=result.seconds)
            for call in run.calls.of_latest_step
            if (result := call.result)
        ],
        usage=public_usage(run.usage, run.calls.failed),
        cost_usd=None if reply.cost is None else dollars(reply.cost),
        seconds=(run.times.now - reservation.at) / SECOND,
        plan=None if plan is None else [to_json(item) for item in plan],
    )


def _run_fields(run: Run) -> _RunFields:
    return _RunFields(
        tenant=run.tenant,
        run_id=run.run_id,
        agent=run.request.agent,
        metadata=run.request.metadata or {},
    )


def _wait_fields(run: Run, wait: Wait, wait_id: str) -> Json:
    """Return the fields that every event about a wait has.

    A child's waits are published under the root run, which is the only one that callers know.
    """
    return {
        **_run_fields(run),
        "run_id": run.root_run_id,
        "child_run_id": run.run_id if run.parent else None,
        wait.id_field: wait_id,
    }


def _draft(run: Run, entry: Entry, data: EventData, about: str = "") -> EventDraft[EventData]:
    return EventDraft(
        data, entry.at, about, run.request.reply_to, run.traceparent, run.callers_digest
    )
