"""What each journal entry changes in the other tables."""

from functools import partial

from runkeel.core.children import RECALL, returned
from runkeel.core.entries import (
    ChildCancelRequested,
    ChildStarted,
    Entry,
    ModelCallEnded,
    ModelReplied,
    RunEnded,
    RunRequested,
    StateOpened,
    ToolFinished,
    ToolStarted,
    WaitOpened,
    WaitSettled,
)
from runkeel.core.jsontext import Json, digest
from runkeel.core.run import Run
from runkeel.messages.writing import event_for
from runkeel.store import keys, outbox, runs, sessions, signals, waits
from runkeel.store.sessions import Session
from runkeel.store.writes import Changes, Charge, Movement


def add_changes(changes: Changes, run: Run, row: int, entry: Entry, namespace: str) -> None:
    """`run` is the state just before the entry, and `row` its row."""
    if draft := event_for(run, entry):
        changes.events.append(outbox.stored(draft, namespace, row))
    write = changes.writes.append
    match entry:
        case ModelCallEnded():
            _charge(changes, run, row, entry)
        case ToolFinished():
            _result(changes, run, row, entry)
        case RunEnded():
            _finish(changes, run, row)
        case StateOpened():
            _save_state(changes, run, entry.state, entry.shape)
        case WaitOpened():
            write(partial(waits.add, wait=waits.row_for(run, row, entry)))
        case WaitSettled():
            write(partial(waits.close, settled=entry))
        case ToolStarted():
            call = run.open_calls[entry.call]
            if call.key is not None and not call.holds_key:
                key, arguments = keys.Key(run.tenant, call.tool, call.key), digest(call.arguments)
                write(partial(keys.claim, key=key, arguments=arguments, run=row, call=call.id))
        case ChildStarted():
            above = run.parent or {"root": row, "root_run_id": run.run_id}
            parent = above | {"id": row, "run_id": run.run_id, "call": entry.call}
            requested = RunRequested(
                at=entry.at, request=entry.request, parent=parent, traceparent=run.traceparent
            )
            write(partial(runs.create, new=[runs.new_run(requested, "")]))
        case ChildCancelRequested():
            spawned = run.open_calls[entry.call].child
            assert spawned is not None
            child = spawned.request["run_id"]
            write(lambda connection: signals.send_by_name(connection, run.tenant, child, RECALL))


def _charge(changes: Changes, run: Run, row: int, entry: ModelCallEnded) -> None:
    assert run.reservation is not None
    if entry.input_tokens or entry.output_tokens:
        steps = int(isinstance(entry, ModelReplied))
        tokens = (entry.input_tokens, entry.cached_tokens, entry.output_tokens)
        whose = (entry.at, row, run.tenant, run.agent, entry.model)
        changes.charges.append(Charge(*whose, steps, *tokens, entry.cost, entry.estimated))
    if period := run.reservation.period:
        held = run.reservation.cost or 0
        changes.movements.append(Movement(run.tenant, period, -held, entry.cost or 0))


def _result(changes: Changes, run: Run, row: int, entry: ToolFinished) -> None:
    if run.open_calls[entry.call].holds_key and entry.outcome != "unknown":
        result = entry.content if entry.outcome == "done" else None
        changes.writes.append(partial(keys.settle, run=row, call=entry.call, result=result))
    if entry.state:
        _save_state(changes, run, run.state | entry.state, run.shape)


def _save_state(changes: Changes, run: Run, state: Json, shape: str | None) -> None:
    if (session := session_of(run)) and not run.dry_run:
        changes.locks.append(partial(sessions.lock, session=session))
        changes.writes.append(
            partial(sessions.save_state, session=session, state=state, shape=shape)
        )


def _finish(changes: Changes, run: Run, row: int) -> None:
    if session := session_of(run):
        changes.locks.append(partial(sessions.lock, session=session))
        changes.writes.append(partial(sessions.pass_turn, session=session, finished=row))
        # An input that no model answered, such as a blocked one, is no part of the conversation.
        if run.started and run.usage.steps and not run.dry_run:
            needed = [t for t in run.started.history or () if t[1] > run.transcript.summarised]
            turns = [*needed, [row, run.transcript.end]]
            changes.writes.append(partial(sessions.save_history, session=session, turns=turns))
    if run.parent:
        parent, page = run.parent["id"], returned(run)
        changes.locks.append(partial(runs.lock, run=parent))
        changes.writes.append(lambda connection: signals.send(connection, parent, *page))


def session_of(run: Run) -> Session | None:
    session_id = run.request.get("session_id")
    return Session(run.tenant, session_id) if session_id else None
