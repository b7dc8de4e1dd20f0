"""The next action when it is the model's turn: limits, retries, fallbacks and compaction."""

from runkeel.core import outages, unanswered
from runkeel.core.actions import (
    Action,
    CallModel,
    Commit,
    Note,
    WriteInstructions,
    stop_run,
    wait_for,
    waiting_entry,
)
from runkeel.core.compaction import fit_the_prompt
from runkeel.core.entries import (
    Entry,
    HistoryWithdrawn,
    ModelCallDelayed,
    ModelCallFailed,
    ModelCallReserved,
    ModelFellBack,
    ModelsStartedOver,
    RunStopping,
)
from runkeel.core.refused_history import mildest_remedy
from runkeel.core.rules import Rules
from runkeel.core.run import Run
from runkeel.core.times import SECOND
from runkeel.core.transcript import HistoryObjection

# After these another try would fail in the same way, and so would another model.
FINAL_FAULTS = ("invalid_key", "bad_request", "refused")
# After these another try would fail too, but another model may not.
_FAULTS_OF_ONE_MODEL = ("quota", "model_gone", "not_retryable")
# These make a model useless for now, whatever the request.
_FAULTS_OF_AN_UNUSABLE_MODEL = (*_FAULTS_OF_ONE_MODEL, "invalid_key")

# A run with a fallback waits no longer than this, which is enough for a limit by the minute.
_LONGEST_WAIT_WITH_FALLBACK = 61 * SECOND
# A run stays on its fallback, so it does not go there for a breaker that opened only for a moment.
_OUTAGE_IS_CERTAIN_AFTER = 2 * SECOND
_TENANT_LOOKUP_PATIENCE = 3600 * SECOND


def next_step(run: Run, rules: Rules) -> Action:
    model = run.model
    if run.usage.steps >= rules.limits.max_steps:
        return stop_run("max_steps", f"the run used its {rules.limits.max_steps} steps")
    failure = model.last_failure
    if failure and _hosted_tool_may_have_acted(run, failure, rules):
        return _stop_after_hosted_tool(failure)
    match _choose_action(run, rules):
        case Note(entries=[RunStopping() as stop]):
            return Note([unanswered.stop_or_leave_out(run, stop)])
        case action:
            return action


def _choose_action(run: Run, rules: Rules) -> Action:
    model = run.model
    failure = model.last_failure if model.failures and model.last_try != "due" else None
    if failure and (action := _after_failure(run, failure, rules)):
        return action
    if rules.writes_instructions and run.instructions.text is None:
        return _get_instructions(run, rules)
    action = fit_the_prompt(run, rules)
    if not isinstance(action, CallModel):
        return action
    if model.last_delay:
        return _after_delay(run, model.last_delay, rules) or action
    return action


def cut_off_model_call(reservation: ModelCallReserved) -> ModelCallFailed:
    """Return the entry for a call whose reply was never read. It may have been billed in full."""
    failure = ModelCallFailed(model=reservation.model, reason="cut_off")
    failure.charge_reservation(reservation)
    return failure


def record_failure(
    run: Run, failure: ModelCallFailed, objection: HistoryObjection | None
) -> list[Entry]:
    """Return the entries for a failed call, and withdraw any history that the provider refused.

    Otherwise an old message that it no longer takes would end this run, and every later run of
    its session.
    """
    remedy = objection and mildest_remedy(run.transcript, objection)
    if remedy is None:
        return [failure]
    if remedy.unanswered and unanswered.can_leave_out(run):  # That spares the tools' results.
        return [failure]
    failure.reason = "adjusted"
    return [failure, HistoryWithdrawn(objection=remedy)]


def unknown_tenant(run: Run) -> RunStopping:
    message = f"the tenant {run.tenant!r} is not known"
    return RunStopping(code="unknown_tenant", message=message, retryable=True)


def _get_instructions(run: Run, rules: Rules) -> Action:
    """Return the next action of a run whose instructions have yet to be written.

    A function that fails to write them gets as many retries and as much patience as the agent's
    model has.
    """
    instructions, failure = run.instructions, run.instructions.last_failure
    if failure is None:
        return WriteInstructions()
    is_out_of_patience = failure.at - instructions.failing_since >= (rules.patience or 0)
    if instructions.failures > rules.models[0].retries and is_out_of_patience:
        tries = f" (after {instructions.failures} tries)" if instructions.failures > 1 else ""
        return stop_run("instructions_failed", failure.message + tries, retryable=True)
    if run.times.now < failure.retry_at:
        return wait_for(run, "backoff", failure.retry_at)
    return WriteInstructions()


def _after_failure(run: Run, failure: ModelCallFailed, rules: Rules) -> Action | None:
    """Return what a failed call leads to, or None if it is time to try the same model again."""
    message = f"{failure.model}: {failure.message}"
    if _is_on_an_unusable_fallback(run, failure, rules):
        return _wait_for_first_model(run, failure, rules)
    if failure.reason in FINAL_FAULTS:
        return stop_run(failure.reason, message)
    retries = rules.model_at(run.model.index).retries
    if _has_fallback(run, rules):
        is_hopeless = failure.reason in _FAULTS_OF_ONE_MODEL
        is_long_wait = failure.retry_at - failure.at > _LONGEST_WAIT_WITH_FALLBACK
        if is_hopeless or is_long_wait or run.model.failures > retries:
            return Note([ModelFellBack()])
        return _back_off(run, failure)
    if failure.reason == "quota":
        return stop_run("quota", message)
    if failure.reason == "model_gone":
        return stop_run("bad_request", message)
    if failure.reason == "not_retryable":
        return stop_run("model_error", f"{message} (the server asks for no further try)")

    excused = run.model.excused if rules.patience else 0
    if run.model.failures - excused > retries:
        message = f"{message} (after {run.model.failures} tries)"
        if failure.reason == "stale_key":
            return stop_run("invalid_key", message)
        return stop_run("model_error", outages.naming_the_outage(run, message), retryable=True)
    if not (excused and failure.excused):
        return _back_off(run, failure)
    # A run may have spent its patience in a rate limit's line. Then it still has its retries.
    has_retries = failure.reason == "rate_limit" and run.model.failures <= retries
    if outages.has_lost_patience(run, rules, failure.at) and not has_retries:
        return outages.give_up(run, rules)
    if action := _back_off(run, failure, outages.patience_ends(run, rules)):
        return action
    # The first failure of any request is excused, so one alone is no sign of an outage.
    has_had_its_turn = excused > max(retries, 1)
    return (
        Note([ModelsStartedOver()]) if has_had_its_turn and _has_fallen_back(run, rules) else None
    )


def _is_on_an_unusable_fallback(run: Run, failure: ModelCallFailed, rules: Rules) -> bool:
    """Return whether an outage has sent a patient run to a fallback from which it cannot go on."""
    was_sent = outages.patience_ends(run, rules) is not None and _has_fallen_back(run, rules)
    can_go_on = failure.reason in _FAULTS_OF_ONE_MODEL and _has_fallback(run, rules)
    return was_sent and failure.reason in _FAULTS_OF_AN_UNUSABLE_MODEL and not can_go_on


def _wait_for_first_model(run: Run, failure: ModelCallFailed, rules: Rules) -> Action:
    if outages.has_lost_patience(run, rules, failure.at):
        return outages.give_up(run, rules)
    ends = outages.patience_ends(run, rules)
    assert ends is not None
    until = min(failure.at + outages.timer_at(run, failure.at), ends)
    if run.times.now >= until:
        return Note([ModelsStartedOver()])
    return Commit([waiting_entry(run, "backoff", until)])


def _back_off(run: Run, failure: ModelCallFailed, latest: int | None = None) -> Action | None:
    """Return the wait before the next try, or None if it is over."""
    until = min(failure.retry_at, latest or failure.retry_at)
    if run.times.now >= until:
        return None
    if failure.excused or failure.reason == "rate_limit":
        # However short, since many runs meet these together and would hold every slot.
        return Commit([waiting_entry(run, "backoff", until)])
    return wait_for(run, "backoff", until)


def _after_delay(run: Run, delay: ModelCallDelayed, rules: Rules) -> Action | None:
    """Return what a call that could not be made leads to, or None if it is time to try again."""
    if delay.reason == "outage":
        return _during_outage(run, delay, rules)
    if delay.reason == "rate_limit":
        return _during_rate_limit(run, delay, rules)
    if delay.reason == "tenant_lookup" and delay.at - _turn_began(run) >= _TENANT_LOOKUP_PATIENCE:
        return Note([unknown_tenant(run)])
    if run.times.now >= delay.until:
        return None
    return wait_for(run, "budget" if delay.reason == "budget" else "backoff", delay.until)


def _during_rate_limit(run: Run, delay: ModelCallDelayed, rules: Rules) -> Action | None:
    """Return what a run does that the throttle held back, or None if it is to look again."""
    if run.model.has_waited:
        return None
    if _has_fallback(run, rules):
        is_long_wait = delay.until - delay.at > _LONGEST_WAIT_WITH_FALLBACK
        return Note([ModelFellBack()]) if is_long_wait else outages.wait_in_line(run, delay)
    ends = outages.patience_with_rate_limit_ends(run, rules, delay)
    if ends is not None and delay.at >= ends:
        return outages.give_up(run, rules)
    return outages.wait_in_line(run, delay, ends)


def _during_outage(run: Run, delay: ModelCallDelayed, rules: Rules) -> Action | None:
    """Return what a run does that found the breaker open, or None if it is to look again."""
    assert delay.outage is not None
    if _has_fallback(run, rules):
        if run.model.has_waited:
            return None
        is_certain_at = delay.outage.since + _OUTAGE_IS_CERTAIN_AFTER
        if delay.at >= is_certain_at:
            return Note([ModelFellBack()])
        return outages.wait_in_line(run, delay, is_certain_at)
    if run.model.has_waited:
        # Whichever of its models comes back first will do.
        starts_over = rules.patience and _has_fallen_back(run, rules)
        return Note([ModelsStartedOver()]) if starts_over else None
    if outages.has_lost_patience(run, rules, delay.at):
        return outages.give_up(run, rules)
    return outages.wait_in_line(run, delay, outages.patience_ends(run, rules))


def _has_fallen_back(run: Run, rules: Rules) -> bool:
    return run.model.index > 0 and len(rules.models) > 1


def _has_fallback(run: Run, rules: Rules) -> bool:
    return run.model.index < len(rules.models) - 1


def _turn_began(run: Run) -> int:
    """Return when it became the model's turn."""
    latest: list[Entry | None] = [run.started, *(call.result for call in run.calls.of_latest_step)]
    if run.model.last_exchange:
        latest.append(run.model.last_exchange.reply)
    return max([run.times.requested_at, *(entry.at for entry in latest if entry)])


def _hosted_tool_may_have_acted(run: Run, failure: ModelCallFailed, rules: Rules) -> bool:
    """Return whether one of the provider's own tools may have had an effect in a failed call.

    Such a call is not made again, because that could repeat the effect.
    """
    call_began = failure.input_tokens > 0 or failure.reason in ("server_error", "not_retryable")
    can_act = any(model.may_act for model in rules.models if model.name == failure.model)
    return call_began and can_act and not run.request.dry_run


def _stop_after_hosted_tool(failure: ModelCallFailed) -> Action:
    cause = failure.message or "the call was cut off"
    return stop_run(
        failure.reason if failure.reason in FINAL_FAULTS else "model_error",
        f"{failure.model}: {cause}. A hosted tool may have acted, so it is not tried again",
    )
