"""Carries one claimed run on, by doing what `next_action` names, until it waits or ends."""

import asyncio
from contextlib import suppress

import structlog

from runkeel.core.actions import (
    Action,
    CallModel,
    CheckContent,
    Commit,
    Note,
    OpenState,
    Reconcile,
    RunReads,
    RunTool,
    Sleep,
    StartRun,
    ValidateCall,
)
from runkeel.core.entries import RunResumed, RunStarted, RunStopping, TimePassed
from runkeel.core.next_action import next_action
from runkeel.core.run import Run, fold
from runkeel.core.times import SECOND
from runkeel.engine.context import WorkerContext
from runkeel.engine.lease import Interrupted, Lease, Lost
from runkeel.engine.run import checks, model_calls, tool_calls, validation
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.recorder import Recorder
from runkeel.engine.run.signals import read_signals
from runkeel.errors import error_location
from runkeel.store import journal, leases, sessions
from runkeel.store.changes import session_of

log = structlog.get_logger()

# A reply is committed beside the work that follows it, once that has taken this long. Quicker
# work shares the next commit, which leaves one commit for a step.
_OVERLAP_SECONDS = 0.05
_NEW_WORK = (CallModel, RunReads, RunTool, Sleep)


async def execute(worker: WorkerContext, lease: Lease) -> None:
    structlog.contextvars.clear_contextvars()
    worker.quarantine.join(lease)
    try:
        if leases.SUSPECT_AFTER <= lease.crashes < leases.GIVE_UP_AFTER:
            await _go_alone(worker, lease)  # First, since even reading its journal may be fatal.
        context = RunContext(worker, Recorder(worker, lease, await _load(worker, lease)))
        structlog.contextvars.bind_contextvars(tenant=context.run.tenant, run=context.run.run_id)
        await _carry_on(context)
    except Lost:
        log.warning("another worker has taken the run over")
    except Exception as error:
        # Its lease lapses and it is tried again, as after a crash.
        log.error("the run was dropped after an internal error", error=error_location(error))
    finally:
        worker.quarantine.leave(lease)


async def _load(worker: WorkerContext, lease: Lease) -> Run:
    async def load() -> Run:
        async with worker.db.read() as connection:
            return await journal.load(connection, lease.row)

    return fold([lease.requested]) if lease.requested else await worker.db.retry_while_down(load)


async def _carry_on(context: RunContext) -> None:
    worker, run, lease = context.worker, context.run, context.lease
    if not lease.requested:
        context.note(
            RunResumed(reason="takeover" if lease.taken_over else "claim", worker=worker.name)
        )
    if lease.crashes >= leases.GIVE_UP_AFTER:
        problem = f"its worker died {lease.crashes} times with no progress, even with no other run"
        context.note(RunStopping(code="too_many_crashes", message=problem))
    if lease.signals:
        await read_signals(context, after=0)
    if run.agent not in worker.agents and not run.stop:
        problem = f"the run was handed over to {run.agent!r}, which is no longer served"
        context.note(RunStopping(code="unknown_agent", message=problem))
    while context.recorder.open:
        if lease.lost:
            raise Lost
        if worker.quarantine.wanted and not (lease.crashes and worker.quarantine.is_alone(lease)):
            await context.recorder.flush()
            await worker.quarantine.stand_aside(lease)
            context.note(RunResumed(reason="delay"))
        if lease.signalled:
            await read_signals(context, after=lease.signals)
        action = next_action(run, context.rules)
        if worker.draining and isinstance(action, _NEW_WORK):
            await context.recorder.give_back()
        else:
            await _perform(context, action)


async def _go_alone(worker: WorkerContext, lease: Lease) -> None:
    db = worker.db

    async def mark() -> None:
        async with db.write() as connection:
            await leases.mark_alone(connection, lease.row, lease.epoch)

    log.warning("the run goes on alone, since its worker died twice", crashes=lease.crashes)
    await worker.quarantine.isolate(lease)
    await db.retry_while_down(mark)


async def _perform(context: RunContext, action: Action) -> None:
    match action:
        case CallModel():
            structlog.contextvars.bind_contextvars(step=context.run.usage.steps + 1)
            if instead := await model_calls.ask_model(context, action.summarise_before):
                await _perform(context, instead)
        case Note():
            context.note(*action.entries)
        case Commit():
            await context.commit(*action.entries)
        case StartRun():
            await _start(context)
        case RunTool():
            await tool_calls.execute(context, action.call)
        case OpenState():
            context.note(checks.open_state(context))
        case _:
            timer = asyncio.get_running_loop().call_later(
                _OVERLAP_SECONDS, context.recorder.flush_soon
            )
            try:
                await _perform_without_effect(context, action)
            finally:
                timer.cancel()


async def _perform_without_effect(
    context: RunContext, action: RunReads | ValidateCall | CheckContent | Reconcile | Sleep
) -> None:
    match action:
        case RunReads():
            await tool_calls.read(context, action.calls)
        case ValidateCall():
            await validation.vet(context, action.call)
        case CheckContent():
            check = checks.check_input if action.stage == "input" else checks.check_output
            context.note(await check(context))
        case Reconcile():
            await tool_calls.reconcile(context, action.call)
        case Sleep():
            seconds = (action.until - context.worker.db.clock()) / SECOND + 0.001
            with suppress(TimeoutError, Interrupted):
                async with context.lease.interruptible(context.within_limits(seconds)):
                    await asyncio.Future()
            context.note(TimePassed())


async def _start(context: RunContext) -> None:
    db, started = context.worker.db, RunStarted(definition=context.agent.served.definition)
    if session := session_of(context.run):

        async def read() -> RunStarted:
            async with db.read() as connection:
                left = await sessions.read(connection, session)
                context.run.transcript = await journal.read_history(connection, left.get("history"))
                return RunStarted(definition=context.agent.served.definition, **left)

        started = await db.retry_while_down(read)
    context.note(started)
