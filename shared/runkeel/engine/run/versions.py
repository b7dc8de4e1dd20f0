"""Giving a run its version, and what a worker does with a run whose version it lacks."""

from runkeel.core.entries import VersionChosen, VersionMoved
from runkeel.core.versions import pin_of
from runkeel.engine.run import pausing
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.recorder import Recorder
from runkeel.store.sessions import SessionContent


def choose(context: RunContext, session: SessionContent) -> VersionChosen | None:
    """Return the version for a run that is about to start, unless it has one or needs none."""
    run = context.run
    if run.agent in run.versions:
        return None
    if kept := (session.versions or {}).get(run.agent):
        return VersionChosen(agent_version=kept, is_the_sessions=True)
    if session.history:  # A conversation that is under way is no new session.
        version = context.worker.agents.rollouts[run.agent].default
    else:
        version = _draw(context, run.agent)
    return VersionChosen(agent_version=version) if version else None


def for_hand_over(context: RunContext, agent: str) -> str | None:
    """Return the version of an agent that a run is handed over to, if no version is listed.

    A run or a session that has been with that agent goes back to the same version.
    """
    run = context.run
    if agent == run.request.agent:
        return run.agent_version
    if agent in run.versions:
        return run.versions[agent] or context.worker.agents.rollouts[agent].default
    return _draw(context, agent)


def _draw(context: RunContext, agent: str) -> str | None:
    """Return a version by the shares. The default takes the share of one that is paused."""
    run, rollout = context.run, context.worker.agents.rollouts[agent]
    drawn = rollout.draw(run.tenant, run.request.session_id or run.run_id)
    return rollout.default if drawn and pausing.is_version_paused(context, agent, drawn) else drawn


async def leave_or_move(context: RunContext, recorder: Recorder) -> None:
    """Give the run back for a worker that has its version or, if none has, move it to the default.

    A run that is overdue stays as it is, since ending it needs nothing of its agent.
    """
    worker, run = context.worker, context.run
    if run.current_version is None:  # It is the agent itself that this worker lacks.
        return
    served_elsewhere = await worker.db.read_when_up(worker.versions.pins_of_others)
    if pin_of(run.agent, run.current_version) in served_elsewhere:
        if run.request.deadline is None or run.times.now < run.request.deadline:
            await recorder.give_back()
            worker.wake_scheduler()  # A sweep keeps this worker from claiming it again.
    elif rollout := worker.agents.rollouts.get(run.agent):
        recorder.note(VersionMoved(previous=run.current_version, agent_version=rollout.default))
