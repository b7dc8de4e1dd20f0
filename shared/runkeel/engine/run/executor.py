"""The loop that carries one claimed run on, until it waits or ends.

A fresh run, a run that was woken and a run whose worker died all take this same path: read the
journal, read the signals, and then do what `next_action` says, again and again.
"""

import time
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial

import structlog

from runkeel.core import unserved
from runkeel.core.actions import Action, AskGuards, CallModel, RunReads, RunTool, Sleep
from runkeel.core.entries import JOURNAL_VERSION, LateEffectFound, RunResumed, RunStopping
from runkeel.core.next_action import next_action
from runkeel.core.run import Run, fold
from runkeel.engine.context import WorkerContext
from runkeel.engine.interruptions import Interrupted
from runkeel.engine.lease import Lease, Lost
from runkeel.engine.run import completing, pausing, trials, versions
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.exceptions import pass_on_exceptions
from runkeel.engine.run.forced_end import force_end
from runkeel.engine.run.perform import perform
from runkeel.engine.run.recorder import Recorder
from runkeel.engine.run.signals import read_signals
from runkeel.engine.worker.quarantine import Turn
from runkeel.logs import error_fields, log
from runkeel.store import journal, runs, sessions, waits
from runkeel.store.dialects.errors import is_passing
from runkeel.store.suspicion import CRASHES_TO_PROVE, Suspicion
from runkeel.store.writes import Changes

# A worker that is shutting down gives the run back instead of beginning one of these.
_NEW_WORK = (CallModel, RunReads, RunTool, Sleep)
_EFFECTS_WARNING = "It may have had effects that are not listed, so check before repeating it."


async def execute(worker: WorkerContext, lease: Lease) -> None:
    """Carry a claimed run on. Whatever goes wrong, the worker's other runs are not disturbed."""
    structlog.contextvars.clear_contextvars()
    try:
        await worker.crowd_queue.wait_if_crowded()
        await _carry_on_or_end(worker, lease)
    except Lost:
        log.warning("another worker has taken the run over")
    except Exception as error:
        # Its lease lapses and it is tried again, as after a crash.
        log.error("the run was dropped after an internal error", **error_fields(error))
    finally:
        lease.work.stop_timer()


async def _carry_on_or_end(worker: WorkerContext, lease: Lease) -> None:
    """End the run by force if it is damaged, or if it raises even when told to give up."""
    try:
        await _carry_on(worker, lease)
    except journal.Damaged as damage:
        log.error("the run is damaged", **error_fields(damage.__cause__ or damage))
        problem = f"{damage}. {_EFFECTS_WARNING}"
        await force_end(worker, lease, RunStopping(code="damaged_journal", message=problem))
    except Exception as error:
        if is_passing(error):  # The database's trouble is no fault of the run.
            raise
        if lease.crashes < Suspicion.PROVEN:
            await trials.blame_for_an_error(worker, lease)
            raise
        log.error("the run keeps meeting an internal error", **error_fields(error))
        problem = f"runkeel failed each time that it tried to carry the run on. {_EFFECTS_WARNING}"
        await force_end(worker, lease, RunStopping(code="internal_error", message=problem))


async def _carry_on(worker: WorkerContext, lease: Lease) -> None:
    async with trials.trial_if_unexplained(worker, lease):
        run = await _load(worker, lease)
    structlog.contextvars.bind_contextvars(tenant=run.tenant, run=run.run_id)
    recorder = Recorder(worker, lease, run)
    if not lease.requested:
        recorder.note(
            RunResumed(reason="takeover" if lease.taken_over else "claim", worker=worker.name)
        )
    if lease.only_to_expire:
        # If a decision has come meanwhile this is refused, and left to a worker that can judge it.
        await recorder.commit(*unserved.expire_waits(run))
        await recorder.give_back()
        return
    context = RunContext(worker, recorder)
    pass_on_exceptions(context)
    try:
        await _pick_up(context, recorder)
        while recorder.holds_run:
            await _take_one_action(context, recorder)
    except journal.Damaged:
        if not await _needs_a_newer_worker(worker, lease):
            raise
        log.info("the run is left to a newer worker")
        await recorder.give_back()


async def _needs_a_newer_worker(worker: WorkerContext, lease: Lease) -> bool:
    """Return whether a signal or an earlier turn has raised the run's version since its claim."""
    row = await worker.db.read_when_up(runs.get, lease.row)
    return row.version > JOURNAL_VERSION


async def _load(worker: WorkerContext, lease: Lease) -> Run:
    if lease.requested:
        return fold([lease.requested])
    return await worker.db.read_when_up(journal.load, lease.row, written=lease.position)


async def _pick_up(context: RunContext, recorder: Recorder) -> None:
    """Journal what has happened to the run since its last owner wrote."""
    worker, lease = context.worker, context.lease
    if not context.has_agent:  # First, since a decision is judged by the run's own version.
        await versions.leave_or_move(context, recorder)
        if not recorder.holds_run:
            return
    if lease.crashes >= Suspicion.PROVEN:
        problem = (
            f"its worker died {CRASHES_TO_PROVE} times in a row while running its code, the last "
            "time with no other run's tool or hook beside it"
        )
        recorder.note(RunStopping(code="too_many_crashes", message=problem))
    if lease.signals:
        async with trials.trial_if_unexplained(worker, lease):  # An edit is put to the guards.
            await _read_signals(context, recorder, after=0)
    await completing.collect_early(context, recorder)
    _stop_if_unserved(context)


def _stop_if_unserved(context: RunContext) -> None:
    run = context.run
    if not context.has_agent and not run.ending.stop:
        context.note(*unserved.expire_waits(run), unserved.reason_to_end(run))


async def _read_signals(context: RunContext, recorder: Recorder, after: int) -> None:
    run = context.run
    in_doubt = {} if context.has_agent else unserved.awaiting_an_outcome(run)
    with journal.detecting_damage("a signal to the run"):
        await read_signals(context, recorder, after)
    for wait_id, call in in_doubt.items():
        if call.result and call.result.counts_as_done:
            _leave_on_done_for_later(recorder, wait_id, call.result.content)


def _leave_on_done_for_later(recorder: Recorder, wait_id: str, result: str) -> None:
    """Have a retry or the session's next turn run the `on_done` that this worker does not have."""
    recorder.note(LateEffectFound(wait_id=wait_id))
    with_result = replace(recorder.run.calls.settled_waits[wait_id], result=result)
    changes = Changes(writes=[partial(waits.close, settled=with_result)])
    if session := sessions.session_of(recorder.run):
        changes.locks.append(partial(sessions.lock, session=session))
        changes.writes.append(partial(sessions.keep_late_effect, session=session, wait_id=wait_id))
    recorder.note_changes(changes)


async def _take_one_action(context: RunContext, recorder: Recorder) -> None:
    worker, lease = context.worker, context.lease
    if not context.has_agent and not context.run.ending.stop:  # It has taken its session's version.
        await versions.leave_or_move(context, recorder)
        if not recorder.holds_run:
            return
        _stop_if_unserved(context)
    action = await _choose_action(context, recorder)
    suspected = lease.crashes  # Progress that is committed on the way clears it too soon.
    if worker.draining and isinstance(action, _NEW_WORK):
        await recorder.give_back()
    elif activity := trials.activity_of(action, context.rules, suspected):
        with worker.quarantine.turn(activity) as turn:
            if turn.has_begun and not activity.is_trial:
                await perform(context, action)
            else:
                await _act_in_turn(context, recorder, turn, action, suspected)
    else:
        if suspected >= Suspicion.MANY_LAPSES and isinstance(action, CallModel):
            async with trials.trial_if_unexplained(worker, lease):
                await trials.rehearse_prompt(context)
            recorder.note(RunResumed(reason="delay"))
        await perform(context, action)
        if isinstance(action, CallModel):
            await worker.crowd_queue.wait_if_crowded()


async def _choose_action(context: RunContext, recorder: Recorder) -> Action:
    lease = context.lease
    while True:
        if lease.lost:
            raise Lost
        if lease.signalled:
            await _read_signals(context, recorder, after=lease.signals)
        action = next_action(context.run, context.rules)
        if not pausing.must_catch_up_before(context, action):
            return pausing.wait_in_place_of(context, action) or action
        await pausing.catch_up(context)


async def _act_in_turn(
    context: RunContext, recorder: Recorder, turn: Turn, action: Action, suspected: int
) -> None:
    """Do an action that is a trial, or that has to wait for one."""
    worker, lease = context.worker, context.lease
    had_to_wait, began = not turn.has_begun, time.monotonic()
    await recorder.flush()  # The worker may be about to die, and the model's reply was paid for.
    if had_to_wait:
        with suppress(Interrupted):
            async with lease.interruptible(None):
                await turn.wait()
        recorder.note(RunResumed(reason="delay"))
        if not turn.has_begun:
            return
        if worker.draining:
            await recorder.give_back()
            return
    async with trials.on_trial(worker, lease) if turn.activity.is_trial else nullcontext():
        turn.start_clock()
        if recorder.note_any_outage(since=began) or had_to_wait:
            action = await _choose_again(context, recorder, instead_of=action)
            if trials.activity_of(action, context.rules, suspected) is not turn.activity:
                return
        await perform(context, action)
        if suspected >= Suspicion.MANY_LAPSES:
            await recorder.flush()  # Even storing a result may be what kills.
        acted_at = time.monotonic()
    recorder.note_any_outage(since=acted_at)  # The end of a trial is a write too.


async def _choose_again(context: RunContext, recorder: Recorder, instead_of: Action) -> Action:
    """Return the next action after a wait for a turn, or for the database.

    Guards are asked last, so a call's are asked again. That is done within its turn, or the call
    would go back to the end of the queue each time.
    """
    action = await _choose_action(context, recorder)
    while isinstance(action, AskGuards) and isinstance(instead_of, RunTool | RunReads):
        await perform(context, action)
        action = await _choose_action(context, recorder)
    return action
