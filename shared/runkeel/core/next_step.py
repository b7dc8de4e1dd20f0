"""The next action when it is the model's turn: limits, retries, fallbacks and compaction."""

from runkeel.core.actions import Action, CallModel, Note, stop_run, wait_for
from runkeel.core.entries import (
    ModelCallFailed,
    ModelCallReserved,
    ModelFellBack,
    OldResultsCleared,
)
from runkeel.core.rules import Rules
from runkeel.core.run import Run

# Another try would fail in the same way, and so would another model.
_OUR_FAULT = ("invalid_key", "bad_request", "refused")
_CHARACTERS_PER_TOKEN = 4


def next_step(run: Run, rules: Rules) -> Action:
    if run.usage.steps >= rules.limits.max_steps:
        return stop_run("max_steps", f"the run used its {rules.limits.max_steps} steps")
    if run.failure and run.failures and (action := _after_failure(run, run.failure, rules)):
        return action
    if run.overflows:
        return _compact(run) or stop_run(
            "context_overflow", "the prompt is too long for the model, and cannot be compacted"
        )
    if rules.compact_at and not run.compacted and _prompt_tokens(run) > rules.compact_at:
        return _compact(run) or CallModel()
    return CallModel()


def unanswered(reservation: ModelCallReserved, reason: str, message: str = "") -> ModelCallFailed:
    """A call that may have been billed is charged at its reservation, never at zero."""
    return ModelCallFailed(
        model=reservation.model,
        reason=reason,
        message=message,
        input_tokens=reservation.input_tokens,
        output_tokens=reservation.output_tokens,
        cost=reservation.cost,
        estimated=True,
    )


def _after_failure(run: Run, failure: ModelCallFailed, rules: Rules) -> Action | None:
    message = f"{failure.model}: {failure.message}"
    if failure.reason in _OUR_FAULT:
        return stop_run(failure.reason, message)
    last = len(rules.model_retries) - 1
    if (
        failure.reason != "quota"
        and run.failures <= rules.model_retries[min(run.model_index, last)]
    ):
        return wait_for(run, "backoff", failure.retry_at) if run.at < failure.retry_at else None
    if run.model_index < last:
        return Note([ModelFellBack()])
    if failure.reason == "quota":
        return stop_run("quota", message)
    return stop_run("model_error", f"{message} (after {run.failures} tries)", retryable=True)


def _prompt_tokens(run: Run) -> int:
    size = run.transcript.size
    reply = run.last[1] if run.last else None
    # What a hosted tool fetched is counted in one call's input, and is not in the next.
    if reply and run.measured_size is not None and not reply.estimated and not reply.hosted:
        return reply.input_tokens + (size - run.measured_size) // _CHARACTERS_PER_TOKEN
    return size // _CHARACTERS_PER_TOKEN


def _compact(run: Run) -> Action | None:
    if (before := run.transcript.clearable()) is not None:
        return Note([OldResultsCleared(before=before)])
    # A request for a summary can overflow too: then half as much is summarised.
    cuts = run.transcript.cuts()
    count = len(cuts) >> max(run.overflows - 1, 0)
    return CallModel(summarise_before=cuts[count - 1]) if count else None
