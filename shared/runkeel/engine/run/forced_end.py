"""Ending a run that cannot be carried on, because of damage or of an error that keeps recurring.

The ordinary way to end goes by the journal, which here may be unreadable or only partly there. So
what the run leaves open is taken from the other tables. Nothing is assumed not to have happened:
each business key stays held, with an unknown outcome that a person can resolve.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.actions import Note
from runkeel.core.children import PARENT_ENDED
from runkeel.core.entries import (
    JOURNAL_VERSION,
    RunEnded,
    RunRequested,
    RunResumed,
    RunStopping,
    TimePassed,
    WaitSettled,
)
from runkeel.core.jsontext import digest, dumps
from runkeel.core.next_action import next_action
from runkeel.core.request import Parent, RunRequest
from runkeel.core.rules import Rules
from runkeel.core.run import Run
from runkeel.core.waits import UnknownOutcomeWait
from runkeel.engine.context import WorkerContext
from runkeel.engine.lease import Lease, Lost
from runkeel.engine.run.recorder import Recorder
from runkeel.messages import writing
from runkeel.store import damage, history, keys, left_inputs, outbox, runs, sessions, signals, waits
from runkeel.store.rows import KeyRow, RunRow, WaitRow
from runkeel.store.writes import Changes


async def force_end(worker: WorkerContext, lease: Lease, stop: RunStopping) -> None:
    """End a run as failed, with one `run.finished`. Raises `Lost` if it has another owner."""
    with suppress(Exception):  # This may well be the very thing that cannot be done.
        await _close_calls_if_whole(worker, lease, stop)
    ended = False
    while not ended:  # A signal that arrives meanwhile refuses the commit.
        prepare = partial(_prepare, worker, lease, stop)
        recorder, changes = await worker.db.retry_while_down(prepare)
        ended = await recorder.commit(RunEnded(status="failed"), also=changes)


async def _close_calls_if_whole(worker: WorkerContext, lease: Lease, stop: RunStopping) -> None:
    """Give the open calls their results as any stopping run does, if all its pages can be read."""
    async with worker.db.read() as connection:
        row = await _own_row(connection, lease)
        run, pages = await damage.salvage(connection, lease.row)
    if pages == row.position:
        recorder = Recorder(worker, lease, run)
        recorder.note(RunResumed(reason="delay"), replace(stop))
        while isinstance(action := next_action(run, Rules()), Note):
            recorder.note(*action.entries)
        await recorder.flush()


async def _own_row(connection: AsyncConnection, lease: Lease) -> RunRow:
    """Return the run's row, and bring the lease into line with it. Signals are left unread."""
    row = await runs.get(connection, lease.row)
    if row.epoch != lease.epoch or row.finished_at is not None:
        raise Lost
    lease.position, lease.signals = row.position, row.signals
    return row


async def _prepare(
    worker: WorkerContext, lease: Lease, stop: RunStopping
) -> tuple[Recorder, Changes]:
    """Return a recorder that has noted the stop, and all else that the last commit has to do."""
    async with worker.db.read() as connection:
        row = await _own_row(connection, lease)
        run, pages = await damage.salvage(connection, row.id)
        recorder = Recorder(worker, lease, run)
        if not pages:
            recorder.note(await _request_from_row(connection, row))
        if run.ending.stop is None or run.ending.stop.code != stop.code:
            recorder.note(RunResumed(reason="delay"), replace(stop))
        await damage.restore_totals(connection, run, row)

        changes = await _close_waits(connection, worker, run, row)
        changes.writes.append(partial(damage.set_aside, run=row.id, first=pages, end=row.position))
        for child in await runs.open_children(connection, row):
            changes.writes.append(partial(signals.cancel, run=child, stop=PARENT_ENDED))
        if (parent := row.parent) and run.parent is None:  # Its journal is damaged too.
            changes.locks.append(partial(runs.lock, run=parent))
            changes.writes.append(lambda other: signals.send(other, parent, TimePassed()))
        for turn in await _damaged_earlier_turns(connection, run, row):
            changes.writes.append(
                partial(damage.set_aside, run=turn.id, first=0, end=turn.position)
            )
    return recorder, changes


async def _request_from_row(connection: AsyncConnection, row: RunRow) -> RunRequested:
    """Return a first entry for a run that has lost its own, from its row and from its parent."""
    request = RunRequest(
        tenant=row.tenant, run_id=row.run_id, agent=row.agent, input="", session_id=row.session_id
    )
    if row.parent is not None:
        above = (await damage.salvage(connection, row.parent)).run
        for call in above.calls.open.values():
            if call.child and call.child.request.run_id == row.run_id:
                parent = Parent(
                    row=row.parent,
                    run_id=above.run_id,
                    call_id=call.id,
                    root_row=row.root or row.parent,
                    root_run_id=above.root_run_id,
                )
                return RunRequested(request=call.child.request, parent=parent, batch=row.batch)
    return RunRequested(request=request, batch=row.batch)


async def _damaged_earlier_turns(
    connection: AsyncConnection, run: Run, row: RunRow
) -> list[RunRow]:
    """Return the session's earlier turns that would end every later turn in the same way."""
    session = sessions.session_of(run)
    if session is None:
        return []
    chain = await history.chain(connection, await sessions.read_history(connection, session))
    left = await left_inputs.before(connection, session, row.id)
    turns = [await runs.get(connection, each) for each in (*(turn.row for turn in chain), *left)]
    ours_to_read = [turn for turn in turns if not turn.erased and turn.version <= JOURNAL_VERSION]
    return [turn for turn in ours_to_read if not await damage.is_readable(connection, turn.id)]


async def _close_waits(
    connection: AsyncConnection, worker: WorkerContext, run: Run, row: RunRow
) -> Changes:
    """Withdraw open approvals and questions, and ask for the outcome of each key still held."""
    changes, now = Changes(), worker.db.clock()
    all_waits = await waits.of_run(connection, row.id)
    asked_about = set()
    for wait in (each for each in all_waits if each.verdict is None):
        if wait.topic == UnknownOutcomeWait.topic:
            asked_about.add(wait.call)
            continue
        settled = WaitSettled(
            at=now,
            call_id=wait.call,
            wait_id=wait.id,
            verdict="withdrawn",
            comment="the run is ending",
        )
        changes.writes.append(partial(waits.close, settled=settled))
        event = writing.wait_settled(run, wait.subject, settled)
        changes.events.append(outbox.stored(event, worker.namespace, row.id))
    for key in await keys.pending(connection, row.id):
        if key.call not in asked_about:
            changes += _ask_for_the_outcome(worker, run, key, all_waits)
    return changes


def _ask_for_the_outcome(
    worker: WorkerContext, run: Run, key: KeyRow, earlier_waits: list[WaitRow]
) -> Changes:
    its_waits = (wait for wait in earlier_waits if wait.call == key.call)
    unknown = UnknownOutcomeWait(
        tool=key.tool,
        reason="its run was ended with no record of the result",
        approvers=sorted({name for wait in its_waits for name in wait.subject.terms.approvers}),
    )
    opened = unknown.opened(key.call, f"call_{digest([run.tenant, run.run_id, key.call])[:24]}")
    opened.at = worker.db.clock()
    wait = WaitRow(
        id=opened.wait_id,
        run=key.run,
        tenant=run.tenant,
        run_id=run.root_run_id,
        agent=run.agent,
        call=key.call,
        topic=opened.topic,
        tool=key.tool,
        fingerprint=None,
        details=dumps(opened.details),
        asked_at=opened.at,
        expires_at=None,
    )
    event = writing.event_for(run, opened)
    assert event is not None
    return Changes(
        writes=[partial(waits.add, wait=wait)],
        events=[outbox.stored(event, worker.namespace, key.run)],
    )
