"""Carries one claimed run on, by doing what `next_action` names, until it waits or ends."""

import asyncio
from contextlib import suppress

import structlog

from runkeel.core import actions as a
from runkeel.core import entries as e
from runkeel.core.next_action import next_action
from runkeel.core.run import Run, fold
from runkeel.engine import checks, model_calls, tool_calls, vetting
from runkeel.engine.claim import Claim
from runkeel.engine.judging import read_signals
from runkeel.engine.lease import Interrupted, Lease, Lost
from runkeel.engine.plant import Plant
from runkeel.engine.recorder import Recorder
from runkeel.engine.threads import where
from runkeel.store import journal, leases, sessions
from runkeel.store.changes import session_of

log = structlog.get_logger()

# A reply is committed beside the work that follows it, once that has taken this long. Quicker
# work shares the next commit, which leaves one commit for a step.
_OVERLAP_SECONDS = 0.05
_NEW_WORK = (a.AskModel, a.Read, a.Execute, a.Sleep)


async def execute(plant: Plant, lease: Lease) -> None:
    structlog.contextvars.clear_contextvars()
    plant.solitude.join(lease)
    try:
        if leases.SUSPECT_AFTER <= lease.crashes < leases.GIVE_UP_AFTER:
            await _go_alone(plant, lease)  # First, since even reading its journal may be fatal.
        claim = Claim(plant, Recorder(plant, lease, await _load(plant, lease)))
        structlog.contextvars.bind_contextvars(tenant=claim.run.tenant, run=claim.run.run_id)
        await _carry_on(claim)
    except Lost:
        log.warning("another worker has taken the run over")
    except Exception as error:
        # Its lease lapses and it is tried again, as after a crash.
        log.error("the run was dropped after an internal error", error=where(error))
    finally:
        plant.solitude.leave(lease)


async def _load(plant: Plant, lease: Lease) -> Run:
    async def load() -> Run:
        async with plant.db.read() as connection:
            return await journal.load(connection, lease.row)

    return fold([lease.requested]) if lease.requested else await plant.db.persist(load)


async def _carry_on(claim: Claim) -> None:
    plant, run, lease = claim.plant, claim.run, claim.lease
    if not lease.requested:
        claim.note(
            e.Resumed(reason="takeover" if lease.taken_over else "claim", worker=plant.worker)
        )
    if lease.crashes >= leases.GIVE_UP_AFTER:
        problem = f"its worker died {lease.crashes} times with no progress, even with no other run"
        claim.note(e.Stopped(code="too_many_crashes", message=problem))
    if lease.signals:
        await read_signals(claim, after=0)
    if run.agent not in plant.agents and not run.stop:
        problem = f"the run was handed over to {run.agent!r}, which is no longer served"
        claim.note(e.Stopped(code="unknown_agent", message=problem))
    while claim.recorder.open:
        if lease.lost:
            raise Lost
        if plant.solitude.wanted and not (lease.crashes and plant.solitude.is_alone(lease)):
            await claim.recorder.flush()
            await plant.solitude.stand_aside(lease)
            claim.note(e.Resumed(reason="delay"))
        if lease.signalled:
            await read_signals(claim, after=lease.signals)
        action = next_action(run, claim.rules)
        if plant.draining and isinstance(action, _NEW_WORK):
            await claim.recorder.give_back()
        else:
            await _perform(claim, action)


async def _go_alone(plant: Plant, lease: Lease) -> None:
    db = plant.db

    async def mark() -> None:
        async with db.write() as connection:
            await leases.mark_alone(connection, lease.row, lease.epoch)

    log.warning("the run goes on alone, since its worker died twice", crashes=lease.crashes)
    await plant.solitude.isolate(lease)
    await db.persist(mark)


async def _perform(claim: Claim, action: a.Action) -> None:
    match action:
        case a.AskModel():
            structlog.contextvars.bind_contextvars(step=claim.run.usage.steps + 1)
            if instead := await model_calls.ask_model(claim, action.summarise_before):
                await _perform(claim, instead)
        case a.Note():
            claim.note(*action.entries)
        case a.Commit():
            await claim.commit(*action.entries)
        case a.Start():
            await _start(claim)
        case a.Execute():
            await tool_calls.execute(claim, action.call)
        case a.OpenState():
            claim.note(checks.open_state(claim))
        case _:
            timer = asyncio.get_running_loop().call_later(
                _OVERLAP_SECONDS, claim.recorder.flush_soon
            )
            try:
                await _perform_without_effect(claim, action)
            finally:
                timer.cancel()


async def _perform_without_effect(
    claim: Claim, action: a.Read | a.Vet | a.Check | a.Reconcile | a.Sleep
) -> None:
    match action:
        case a.Read():
            await tool_calls.read(claim, action.calls)
        case a.Vet():
            await vetting.vet(claim, action.call)
        case a.Check():
            check = checks.check_input if action.stage == "input" else checks.check_output
            claim.note(await check(claim))
        case a.Reconcile():
            await tool_calls.reconcile(claim, action.call)
        case a.Sleep():
            seconds = (action.until - claim.plant.db.clock()) / e.SECOND + 0.001
            with suppress(TimeoutError, Interrupted):
                async with claim.lease.interruptible(claim.within_limits(seconds)):
                    await asyncio.Future()
            claim.note(e.Woke())


async def _start(claim: Claim) -> None:
    db, started = claim.plant.db, e.Started(definition=claim.agent.served.definition)
    if session := session_of(claim.run):

        async def read() -> e.Started:
            async with db.read() as connection:
                left = await sessions.read(connection, session)
                claim.run.transcript = await journal.read_history(connection, left.get("history"))
                return e.Started(definition=claim.agent.served.definition, **left)

        started = await db.persist(read)
    claim.note(started)
