"""What a worker can do for a run whose agent it does not have: let its waits expire, or end it."""

from runkeel.core import decisions
from runkeel.core.calls import Call
from runkeel.core.entries import Entry, RunStopping
from runkeel.core.run import Run


def expire_waits(run: Run) -> list[Entry]:
    """Return the entries for each wait whose time has run out."""
    expired = (
        call
        for call in run.calls.open.values()
        if call.wait and call.wait.has_expired(run.times.now)
    )
    return [entry for call in expired for entry in decisions.expire(call)]


def awaiting_an_outcome(run: Run) -> dict[str, Call]:
    """Return the calls that a signal may say were done, by the ids of their waits."""
    calls = run.calls.open.values()
    return {call.wait.id: call for call in calls if call.wait and call.attempts.in_doubt}


def reason_to_end(run: Run) -> RunStopping:
    """Return why a run has to end, when the worker that was to carry it on lacks its agent."""
    deadline = run.request.deadline
    if deadline is not None and run.times.now >= deadline:
        return RunStopping(code="deadline", message="the run's deadline passed")
    if run.agent == run.request.agent:
        problem = f"no worker serves {run.agent!r} any more"
    else:
        problem = f"the run was handed over to {run.agent!r}, which is no longer served"
    return RunStopping(code="unknown_agent", message=problem)
