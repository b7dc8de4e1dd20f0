"""Keeping a session usable when a message that no model has answered makes every call fail.

Such a message stays in the history, and nothing tells beforehand whether it was why its own turn
failed. So a later turn sends it, and tries once without it where the turn would otherwise fail.
"""

from runkeel.core.entries import RunStopping, UnansweredLeftOut
from runkeel.core.run import Run

_CODES_THAT_A_MESSAGE_CAN_CAUSE = (
    "bad_request",
    "refused",
    "context_overflow",
    "model_error",
    "max_cost",
    "max_tokens",
    "unbounded",
)


def can_leave_out(run: Run) -> bool:
    """Return whether the run has yet to try without its session's unanswered inputs."""
    return run.model.last_try == "unused" and bool(run.transcript.unanswered_inputs())


def stop_or_leave_out(run: Run, stop: RunStopping) -> RunStopping | UnansweredLeftOut:
    """Return the entry for a run that could get no reply, and has this reason to stop."""
    if stop.code in _CODES_THAT_A_MESSAGE_CAN_CAUSE and can_leave_out(run):
        return UnansweredLeftOut()
    return stop
