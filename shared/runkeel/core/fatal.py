"""What follows when a tool raises `Fatal`: the run stops, and a retry makes the call again.

Every open call still gets its one result, so the session's history stays valid. The results of
calls that did nothing are marked as *provisional*. A retry takes those back and makes the calls
afresh, so the model never has to work round a fault that has been mended since.
"""

from dataclasses import replace

from runkeel.core.actions import Note, stop_run
from runkeel.core.entries import ChildFinished, Entry, ToolFinished
from runkeel.core.run import Run

_CUT_SHORT = ("skipped", "interrupted")
# A child that has any of these among its effects would repeat them if it were started again.
_ACTED = ("done", "reused", "simulated", "unknown")


def stop_for_fatal(run: Run) -> Note | None:
    """Return the action that stops the run, if one of its calls has met a `Fatal`."""
    if run.calls.fatal is None:
        return None
    return stop_run("tool_failed", run.calls.fatal, retryable=True)


def mark_provisional(run: Run, closing: Entry) -> Entry:
    """Return an entry that closes a call, as provisional if a `Fatal` kept the call from acting."""
    if run.calls.fatal and isinstance(closing, ToolFinished) and closing.outcome in _CUT_SHORT:
        return replace(closing, provisional=True)
    return closing


def judge_child_result(run: Run, finished: ChildFinished, result: ToolFinished) -> ToolFinished:
    """Return a child's result, as provisional if a `Fatal` ended it before it had done anything.

    That may be its own `Fatal`, or one for which its parent told it to stop.
    """
    if finished.has_unlisted_effects:
        return result
    child = run.calls.open[result.call_id].child
    assert child is not None
    was_stopped = child.told_to_stop and run.calls.fatal is not None and result.outcome == "failed"
    has_acted = any(effect.outcome in _ACTED for effect in finished.effects)
    return replace(result, provisional=(was_stopped or bool(result.fatal)) and not has_acted)
