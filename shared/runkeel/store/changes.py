"""What each journal entry changes in the other tables, in the same commit."""

from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core import turns
from runkeel.core.calls import Call
from runkeel.core.children import PARENT_ENDED, first_entry_of_child, report_to_parent
from runkeel.core.entries import (
    ChildCancelRequested,
    ChildStarted,
    DecisionRefused,
    EarlierInputChecked,
    Entry,
    LateEffectRecorded,
    ModelCallEnded,
    ModelReplied,
    PriceCorrected,
    RunEnded,
    RunWaiting,
    SessionJoined,
    StateOpened,
    ToolFinished,
    ToolStarted,
    ToolStartWithdrawn,
    VoteCast,
    WaitOpened,
    WaitSettled,
)
from runkeel.core.jsontext import Json, digest
from runkeel.core.late_state import without_notice
from runkeel.core.run import Run
from runkeel.core.waits import WAIT_TYPES, DeferredWait
from runkeel.messages.writing import event_for
from runkeel.store import (
    deferred_calls,
    keys,
    left_inputs,
    outbox,
    price_corrections,
    reused_keys,
    runs,
    sent_decisions,
    sessions,
    signals,
    tool_lines,
    turn_order,
    waits,
)
from runkeel.store.writes import Changes, Charge, Movement, NewRun


def add_changes(changes: Changes, run: Run, row: int, entry: Entry, namespace: str) -> None:
    """Add what an entry changes. `run` is the state just before it, and `row` is the run's row."""
    if draft := event_for(run, entry):
        changes.events.append(outbox.stored(draft, namespace, row))
    if isinstance(entry, ToolFinished | WaitOpened):
        _leave_line(changes, run, row, entry.call_id)
    match entry:
        case ModelCallEnded():
            _charge(changes, run, row, entry)
        case PriceCorrected(is_new=True):
            changes.writes.append(partial(price_corrections.record, correction=entry))
        case ToolStarted():
            _claim_key(changes, run, row, entry)
        case ToolStartWithdrawn():
            _give_back_key(changes, run, row, entry)
        case RunWaiting(is_for_a_pause=True):  # Places would be kept for its calls in vain.
            for call_id in run.calls.open:
                _leave_line(changes, run, row, call_id)
        case ToolFinished():
            _keep_result(changes, run, row, entry)
            if entry.outcome == "reused":
                _note_reuse(changes, run, row, run.calls.open[entry.call_id])
        case StateOpened():
            _save_state(changes, run, entry.state, entry.state_schema)
        case LateEffectRecorded():
            _forget_late_effect(changes, run, entry)
        case WaitOpened() if WAIT_TYPES[entry.topic].is_for_a_person():
            changes.writes.append(partial(waits.add, wait=waits.row_for(run, row, entry)))
        case WaitOpened(topic=DeferredWait.topic):
            changes.writes.append(
                partial(deferred_calls.add, tenant=run.tenant, run=row, opened=entry)
            )
        case WaitSettled() if _is_deferred(run, entry.call_id):
            changes.writes.append(partial(deferred_calls.remove, run=row, call=entry.call_id))
        case VoteCast():
            changes.writes.append(partial(waits.add_vote, vote=entry))
        case WaitSettled() if _waits_for_a_person(run, entry.call_id):
            changes.writes.append(partial(waits.close, settled=entry))
        case DecisionRefused():
            _tell_sender(changes, entry)
        case ChildStarted():
            child = runs.new_run(first_entry_of_child(run, row, entry), request_hash="")
            changes.writes.append(partial(_create_child, child=child))
        case ChildCancelRequested():
            _stop_child(changes, run, entry)
        case SessionJoined():
            _join_session(changes, run, row)
        case EarlierInputChecked():
            _take_up_input(changes, run, entry)
        case RunEnded():
            _leave_session(changes, run, row)
            _tell_parent(changes, run)


def _waits_for_a_person(run: Run, call_id: str) -> bool:
    wait = run.calls.open[call_id].wait
    return wait is not None and wait.subject.is_for_a_person()


def _tell_sender(changes: Changes, refused: DecisionRefused) -> None:
    if command_id := refused.ids.get("command_id"):
        refusal = sent_decisions.Refusal(refused.code, refused.message)
        changes.writes.append(
            partial(sent_decisions.mark_refused, command_id=command_id, refusal=refusal)
        )


def _is_deferred(run: Run, call_id: str) -> bool:
    wait = run.calls.open[call_id].wait
    return wait is not None and isinstance(wait.subject, DeferredWait)


def _charge(changes: Changes, run: Run, row: int, ended: ModelCallEnded) -> None:
    reservation = run.model.reservation
    assert reservation is not None
    if ended.input_tokens or ended.output_tokens:
        changes.charges.append(
            Charge(
                at=ended.at,
                run=row,
                tenant=run.tenant,
                agent=run.agent,
                model=ended.model,
                steps=1 if isinstance(ended, ModelReplied) else 0,
                input_tokens=ended.input_tokens,
                cached_tokens=ended.cached_tokens,
                output_tokens=ended.output_tokens,
                cost=ended.cost,
                estimated=ended.estimated and not ended.billed,
                period=reservation.period,
                batch=run.batch,
                agent_version=run.current_version,
            )
        )
    if reservation.period:
        released = reservation.cost or 0
        changes.movements.append(
            Movement(run.tenant, reservation.period, reserved=-released, spent=ended.cost or 0)
        )


def _leave_line(changes: Changes, run: Run, row: int, call_id: str) -> None:
    """Free the place that may be kept for a call which has waited, and now will not use it."""
    if run.calls.open[call_id].attempts.has_been_in_line:
        changes.writes.append(partial(tool_lines.leave, run=row, calls=[call_id]))


def _claim_key(changes: Changes, run: Run, row: int, started: ToolStarted) -> None:
    call = run.calls.open[started.call_id]
    if call.clearance.key is not None and not call.holds_key:
        key = keys.Key(run.tenant, call.tool, call.clearance.key)
        arguments = call.clearance.arguments_hash or digest(call.clearance.arguments)
        failures = call.clearance.key_failures
        changes.writes.append(
            partial(
                keys.claim, key=key, failures=failures, arguments=arguments, run=row, call=call.id
            )
        )


def _give_back_key(changes: Changes, run: Run, row: int, withdrawn: ToolStartWithdrawn) -> None:
    call = run.calls.open[withdrawn.call_id]
    if call.holds_key and call.attempts.count == 1:
        changes.writes.append(partial(keys.give_back, run=row, call=call.id))


def _keep_result(changes: Changes, run: Run, row: int, result: ToolFinished) -> None:
    # A call whose outcome is unknown keeps its business key until somebody resolves it.
    if run.calls.open[result.call_id].holds_key and result.outcome != "unknown":
        content = without_notice(result.content) if result.outcome == "done" else None
        changes.writes.append(partial(keys.finish, run=row, call=result.call_id, result=content))
    if result.state:
        _save_state(changes, run, run.notes.state | result.state, run.notes.state_schema)


def _note_reuse(changes: Changes, run: Run, row: int, call: Call) -> None:
    session, key = sessions.session_of(run), call.clearance.key
    if session and key and not run.request.dry_run:
        changes.writes.append(
            partial(reused_keys.add, session=session, tool=call.tool, key=key, run=row)
        )


def _save_state(changes: Changes, run: Run, state: Json, state_schema: str | None) -> None:
    session = sessions.session_of(run)
    if session and not run.request.dry_run:
        changes.locks.append(partial(sessions.lock, session=session))
        changes.writes.append(
            partial(sessions.save_state, session=session, state=state, state_schema=state_schema)
        )


def _forget_late_effect(changes: Changes, run: Run, recorded: LateEffectRecorded) -> None:
    session = sessions.session_of(run)
    if session and not run.request.dry_run and not recorded.left_for_later:
        changes.locks.append(partial(sessions.lock, session=session))
        changes.writes.append(
            partial(sessions.forget_late_effect, session=session, wait_id=recorded.wait_id)
        )


async def _create_child(connection: AsyncConnection, child: NewRun) -> None:
    """Create a child, which is told at once if a cancel of its parent has only just missed it."""
    await runs.create(connection, [child])
    await signals.stop_if_parent_is_cancelled(connection, child)


def _stop_child(changes: Changes, run: Run, entry: ChildCancelRequested) -> None:
    child = run.calls.open[entry.call_id].child
    assert child is not None
    run_id = child.request.run_id
    changes.writes.append(
        lambda connection: signals.send_by_name(connection, run.tenant, run_id, PARENT_ENDED)
    )


def _join_session(changes: Changes, run: Run, row: int) -> None:
    session = sessions.session_of(run)
    assert session is not None and run.requested is not None
    changes.locks.append(partial(sessions.lock, session=session))
    changes.writes.append(
        partial(turn_order.join_late, session=session, run=row, requested=run.requested)
    )


def _take_up_input(changes: Changes, run: Run, checked: EarlierInputChecked) -> None:
    session = sessions.session_of(run)
    if session and not run.request.dry_run:
        changes.locks.append(partial(sessions.lock, session=session))
        changes.writes.append(partial(left_inputs.take_up, session=session, checked=checked))


def _leave_session(changes: Changes, run: Run, row: int) -> None:
    session = sessions.session_of(run)
    if session is None:
        return
    changes.locks.append(partial(sessions.lock, session=session))
    if run.started and (history := turns.history_after(run, row)):
        follows = run.started.last_turn
        changes.writes.append(
            partial(sessions.save_history, session=session, history=history, follows=follows)
        )
    _keep_versions(changes, run, session)
    leaves_its_input = turns.leaves_its_input(run)
    changes.writes.append(
        partial(turn_order.leave, session=session, run=row, leaves_its_input=leaves_its_input)
    )


def _keep_versions(changes: Changes, run: Run, session: sessions.Session) -> None:
    """Leave the run's versions to the next turn, unless the session has them already."""
    if run.started is None or run.request.dry_run:
        return
    # An agent with no version is listed too, so that a later hand-over to it draws no canary.
    versions = {run.request.agent: None, **run.versions}
    if versions != (run.started.session_versions or {}):
        changes.writes.append(partial(sessions.save_versions, session=session, versions=versions))


def _tell_parent(changes: Changes, run: Run) -> None:
    if run.parent:
        parent, report = run.parent.row, report_to_parent(run)
        changes.locks.append(partial(runs.lock, run=parent))
        changes.writes.append(lambda connection: signals.send(connection, parent, *report))
