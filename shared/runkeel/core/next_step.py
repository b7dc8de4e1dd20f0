"""The next action when it is the model's turn: limits, retries, fallbacks and compaction."""

from runkeel.core import actions as a
from runkeel.core import entries as e
from runkeel.core.rules import Rules
from runkeel.core.run import Run

# Another try would fail in the same way, and so would another model.
_OUR_FAULT = ("invalid_key", "bad_request", "refused")
_CHARACTERS_PER_TOKEN = 4


def next_step(run: Run, rules: Rules) -> a.Action:
    if run.usage.steps >= rules.limits.max_steps:
        return a.stop("max_steps", f"the run used its {rules.limits.max_steps} steps")
    if run.failure and run.failures and (action := _after_failure(run, run.failure, rules)):
        return action
    if run.overflows:
        return _compact(run) or a.stop(
            "context_overflow", "the prompt is too long for the model, and cannot be compacted"
        )
    if rules.compact_at and not run.compacted and _prompt_tokens(run) > rules.compact_at:
        return _compact(run) or a.AskModel()
    return a.AskModel()


def unanswered(reservation: e.Reserved, reason: str, message: str = "") -> e.ModelFailed:
    """A call that may have been billed is charged at its reservation, never at zero."""
    return e.ModelFailed(
        model=reservation.model,
        reason=reason,
        message=message,
        input_tokens=reservation.input_tokens,
        output_tokens=reservation.output_tokens,
        cost=reservation.cost,
        estimated=True,
    )


def _after_failure(run: Run, failure: e.ModelFailed, rules: Rules) -> a.Action | None:
    message = f"{failure.model}: {failure.message}"
    if failure.reason in _OUR_FAULT:
        return a.stop(failure.reason, message)
    last = len(rules.model_retries) - 1
    if (
        failure.reason != "quota"
        and run.failures <= rules.model_retries[min(run.model_index, last)]
    ):
        return a.wait(run, "backoff", failure.retry_at) if run.at < failure.retry_at else None
    if run.model_index < last:
        return a.Note([e.FellBack()])
    if failure.reason == "quota":
        return a.stop("quota", message)
    return a.stop("model_error", f"{message} (after {run.failures} tries)", retryable=True)


def _prompt_tokens(run: Run) -> int:
    size = run.transcript.size
    reply = run.last[1] if run.last else None
    # What a hosted tool fetched is counted in one call's input, and is not in the next.
    if reply and run.measured_size is not None and not reply.estimated and not reply.hosted:
        return reply.input_tokens + (size - run.measured_size) // _CHARACTERS_PER_TOKEN
    return size // _CHARACTERS_PER_TOKEN


def _compact(run: Run) -> a.Action | None:
    if (before := run.transcript.clearable()) is not None:
        return a.Note([e.Cleared(before=before)])
    # A request for a summary can overflow too: then half as much is summarised.
    cuts = run.transcript.cuts()
    count = len(cuts) >> max(run.overflows - 1, 0)
    return a.AskModel(summarise_before=cuts[count - 1]) if count else None
