"""Running a suspect's code so that, if the worker dies, the death is counted against that run."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from runkeel.core import actions
from runkeel.core.actions import Action
from runkeel.core.rules import Rules
from runkeel.engine.context import WorkerContext
from runkeel.engine.lease import Lease, Lost
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.prompts import prompt_for_step
from runkeel.engine.threads import users_code
from runkeel.engine.worker.quarantine import Activity
from runkeel.logs import log
from runkeel.store import suspicion
from runkeel.store.suspicion import Suspicion

_WATCH_SECONDS = 0.1
# A process that is paused, or starved by its neighbours, gets far less of a core than this.
_BUSY_SHARE = 0.25
_NEED_NO_TURN = (actions.Note, actions.Commit, actions.Sleep, actions.CallModel)


def activity_of(action: Action, rules: Rules, suspected: int) -> Activity | None:
    """Return what an action counts as in the quarantine, or None if it needs no turn there.

    A model call is never a trial. It takes long, and whatever kills the worker meanwhile is
    almost certainly something else.
    """
    if isinstance(action, _NEED_NO_TURN):
        return None
    if isinstance(action, actions.RunTool) and rules.tools[action.call.tool].effect == "write":
        # Had this write been running when a worker died, the journal would show an attempt.
        may_have_killed = suspected and action.call.attempts.count
        if not may_have_killed and suspected < Suspicion.MANY_LAPSES:
            return Activity.WRITE
        return trial_for(max(suspected, Suspicion.ONE_CRASH))  # No other suspect may cut it off.
    return trial_for(suspected) if suspected else Activity.ORDINARY


def trial_for(suspected: int) -> Activity:
    """Return the kind of trial that a suspect is due."""
    if suspected >= Suspicion.TWO_CRASHES:
        return Activity.LAST_TRIAL
    return Activity.SOLE_TRIAL if suspected == Suspicion.ONE_CRASH else Activity.SHARED_TRIAL


@asynccontextmanager
async def on_trial(worker: WorkerContext, lease: Lease) -> AsyncIterator[None]:
    """Have the run blamed if the worker vanishes during the block. The caller holds a turn."""
    trial = _Trial(worker, lease)
    if lease.crashes > Suspicion.MANY_LAPSES:
        log.warning(
            "the run is on trial, since a worker died while running its code", row=lease.row
        )
    await trial.mark(on_trial=True)
    watching = asyncio.create_task(trial.watch())
    try:
        yield
    except (Exception, Lost):
        await trial.end()
        raise
    else:
        await trial.end()
    finally:
        watching.cancel()


@asynccontextmanager
async def trial_if_unexplained(worker: WorkerContext, lease: Lease) -> AsyncIterator[None]:
    """Make a trial of work that seldom kills, if the run has lost too many workers to pass it."""
    if lease.crashes < Suspicion.MANY_LAPSES:
        yield
        return
    with worker.quarantine.turn(trial_for(lease.crashes)) as turn:
        await turn.wait()
        async with on_trial(worker, lease):
            turn.start_clock()
            yield


async def rehearse_prompt(context: RunContext) -> None:
    """Run the users' code that a model call runs, without the call."""
    await context.worker.tenants.look_up(context.run.tenant)
    with suppress(Exception), users_code():  # The model call meets the same error, and reports it.
        prompt_for_step(context.agent, context.run)


async def blame_for_an_error(worker: WorkerContext, lease: Lease) -> None:
    """Have the coming lapse counted as a crash, since the run itself has raised."""
    await _Trial(worker, lease).mark(on_trial=True)


def was_frozen_by_own_code(seconds: float, cpu_seconds: float, lease_seconds: float) -> bool:
    """Return whether a gap in the worker's work was a computation long enough to cost a lease.

    Native code that holds the interpreter's lock stops the heartbeat too, and would do the same to
    every worker that took the run over.
    """
    return seconds >= lease_seconds / 2 and cpu_seconds >= seconds * _BUSY_SHARE


class _Trial:
    """One stretch of a suspect's code. A worker that outlives it takes back any blame for it."""

    def __init__(self, worker: WorkerContext, lease: Lease) -> None:
        self._worker = worker
        self._lease = lease
        self._froze_the_worker = False
        self._looked_at = time.monotonic()
        self._cpu_used = time.process_time()

    async def mark(self, *, on_trial: bool) -> bool:
        """Return False if the run has been taken over."""
        db, lease = self._worker.db, self._lease

        async def write() -> bool:
            async with db.write() as connection:
                return await suspicion.set_on_trial(connection, lease.row, lease.epoch, on_trial)

        return await db.retry_while_down(write)

    async def watch(self) -> None:
        """End the trial early if the run is lost, or if a SIGKILL may follow a SIGTERM."""
        while not (self._lease.lost or self._worker.draining):
            await asyncio.sleep(_WATCH_SECONDS)
            self._look_for_a_freeze()
        with suppress(Exception):  # It is done again when the suspect's code returns.
            await self.end()

    async def end(self) -> None:
        self._look_for_a_freeze()
        if not await self.mark(on_trial=False) and not self._froze_the_worker:
            await self._worker.db.retry_while_down(partial(_withdraw, self._worker, self._lease))

    def _look_for_a_freeze(self) -> None:
        now, cpu_used = time.monotonic(), time.process_time()
        self._froze_the_worker |= was_frozen_by_own_code(
            now - self._looked_at, cpu_used - self._cpu_used, self._worker.lease_seconds
        )
        self._looked_at, self._cpu_used = now, cpu_used


async def _withdraw(worker: WorkerContext, lease: Lease) -> None:
    async with worker.db.write() as connection:
        await suspicion.withdraw(connection, lease.row)
