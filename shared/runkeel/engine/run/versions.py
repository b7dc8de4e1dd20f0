"""Giving a run its version, and what a worker does with a run whose version it lacks."""

from runkeel.core.entries import VersionChosen, VersionMoved
from runkeel.core.run import Run
from runkeel.core.versions import Rollout, pin_of
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.recorder import Recorder
from runkeel.store.sessions import SessionContent


def choose(run: Run, rollout: Rollout, session: SessionContent) -> VersionChosen | None:
    """Return the version for a run that is about to start, unless it has one or needs none."""
    if run.agent in run.versions:
        return None
    if kept := (session.versions or {}).get(run.agent):
        return VersionChosen(agent_version=kept, is_the_sessions=True)
    if session.history:  # A conversation that is under way is no new session.
        version = rollout.default
    else:
        version = rollout.draw(run.tenant, run.request.session_id or run.run_id)
    return VersionChosen(agent_version=version) if version else None


async def leave_or_move(context: RunContext, recorder: Recorder) -> None:
    """Give the run back for a worker that has its version or, if none has, move it to the default.

    A run that is overdue stays as it is, since ending it needs nothing of its agent.
    """
    worker, run = context.worker, context.run

    async def is_served_elsewhere() -> bool:
        async with worker.db.read() as connection:
            pins = await worker.versions.pins_of_others(connection)
        return pin_of(run.agent, run.current_version) in pins

    if run.current_version is None:  # It is the agent itself that this worker lacks.
        return
    if await worker.db.retry_while_down(is_served_elsewhere):
        if run.request.deadline is None or run.times.now < run.request.deadline:
            await recorder.give_back()
            worker.wake_scheduler()  # A sweep keeps this worker from claiming it again.
    elif rollout := worker.agents.rollouts.get(run.agent):
        recorder.note(VersionMoved(previous=run.current_version, agent_version=rollout.default))
