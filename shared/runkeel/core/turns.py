"""What a run is to its session: why another turn stops it, and what it leaves in the history.

A turn that a model has answered joins the history as it ends. One that ends sooner leaves only its
input, which no guardrail may have seen yet. The session's next turn has that input checked, and
puts it in the history before it starts itself.
"""

from runkeel.core.entries import History, RunStopping
from runkeel.core.run import FORCED_ENDS, Run

# After these the input is dropped: it was blocked, or it may be what broke its own run.
_CODES_THAT_DROP_THE_INPUT = ("guardrail", "too_many_crashes", *FORCED_ENDS)


def interruption(by: str) -> RunStopping:
    """Return the signal that stops an open turn for the run with this id."""
    message = "a later message of its session interrupted it"
    return RunStopping(code="interrupted", message=message, interrupted_by=by)


def session_busy() -> RunStopping:
    """Return the signal that ends a run with `on_busy: reject`, which had waited for its time."""
    message = "its session had an open turn when its time came"
    return RunStopping(code="session_busy", message=message, retryable=True)


def history_after(run: Run, row: int) -> History | None:
    """Return the session's history with a run that is ending, or None if the run stays out of it.

    No provider would take a run that was forced to end with calls open.
    """
    if not run.started or not run.usage.steps or run.request.dry_run or run.calls.open:
        return None
    earlier, transcript = run.started.earlier, run.transcript
    start = max(earlier.start if earlier else 0, transcript.summarised, transcript.gone_before)
    return History(last_turn=row, start=start, end=transcript.end)


def leaves_its_input(run: Run) -> bool:
    """Return whether a run that is ending has an input for the next turn to take up."""
    stop = run.ending.stop
    is_dropped = stop is not None and stop.code in _CODES_THAT_DROP_THE_INPUT
    return not (run.usage.steps or run.request.dry_run or is_dropped)


def has_passed_its_guardrails(run: Run) -> bool:
    """An agent with no guardrails journals no verdict, but then its run gets as far as a model."""
    return run.input_checked or run.model.last_failure is not None
