"""What a run does while its model is down or rate-limited: wait for free, or give up in time.

The worker's breaker and throttle (`runkeel.models`) say whether a call may be made, and that is
journalled as `ModelCallDelayed`. All that follows for the run is decided here and in `next_step`.
"""

from dataclasses import replace

from runkeel.core.actions import Commit, Note, waiting_entry
from runkeel.core.entries import ModelCallDelayed, Outage, RunStopping
from runkeel.core.rules import Rules
from runkeel.core.run import Run
from runkeel.core.times import SECOND

# The reasons for which every call fails when a provider is down.
OUTAGE_FAULTS = ("server_error", "timeout", "connection")

# A run in a line is woken when there is room. Its timer is for when the worker that would do that
# has gone, and grows with the wait, so that a long outage costs few commits.
_SHORTEST_TIMER = 10 * SECOND
_LONGEST_TIMER = 300 * SECOND
_BUDGET_TIMER = 30 * SECOND


def patience_ends(run: Run, rules: Rules) -> int | None:
    """Return when the run stops waiting for its model, or None if there is no such time."""
    if rules.patience is None or run.model.waiting_since is None:
        return None
    return run.model.waiting_since + rules.patience


def has_lost_patience(run: Run, rules: Rules, at: int) -> bool:
    ends = patience_ends(run, rules)
    return ends is not None and at >= ends


def patience_with_rate_limit_ends(run: Run, rules: Rules, delay: ModelCallDelayed) -> int | None:
    """Return when a run leaves the line of a rate limit. It stays in a line that is moving."""
    ends = patience_ends(run, rules)
    if ends is None or rules.patience is None or delay.refused_since is None:
        return None
    return max(ends, delay.refused_since + rules.patience)


def give_up(run: Run, rules: Rules) -> Note:
    """Return the action that ends a run whose patience has run out."""
    assert rules.patience is not None
    failure = run.model.last_failure
    causes = [str(run.model.outage)] if run.model.outage else []
    if failure:
        causes.append(f"the last call to {failure.model} failed: {failure.message}")
    if not causes:
        causes.append("the provider has answered every call with 429")
    message = f"no reply within the patience of {rules.patience / SECOND:g} s: {'; '.join(causes)}"
    return Note([RunStopping(code="model_error", message=message, retryable=True)])


def timer_at(run: Run, at: int) -> int:
    """Return for how long a run waits from this time, unless it is woken."""
    waited = at - (run.model.waiting_since or at)
    return min(max(waited, _SHORTEST_TIMER), _LONGEST_TIMER)


def wait_in_line(run: Run, delay: ModelCallDelayed, *times: int | None) -> Commit:
    """Return the action that gives up the slot until there is room, or the first of `times`."""
    assert delay.line is not None
    timer = timer_at(run, delay.at)
    # A line is woken in the order of its timers. A run that has failed goes behind the others,
    # which shares out the probes, and stops a bad request from being the only one that is tried.
    if delay.outage and run.model.failures:
        timer *= 2
    earliest = delay.at if delay.outage else max(delay.at, delay.until)
    return Commit([waiting_entry(run, delay.line, earliest + timer, *times)])


def naming_the_outage(run: Run, message: str) -> str:
    """Return why a run stops, with the outage that it was waiting out, if there is one."""
    return f"{message}: {run.model.outage}" if run.model.outage else message


def when_unaffordable(
    run: Run, rules: Rules, stop: RunStopping, outage: Outage | None
) -> RunStopping | ModelCallDelayed:
    """Return what to journal when a limit forbids a call, and an outage may have used it up.

    Lost calls are charged in full. An operator can credit a tenant's budget, so a patient run waits
    for that. Nothing can restore the run's own limits.
    """
    if outage is None:
        return stop
    now = run.times.now
    if stop.code == "tenant_budget":
        if rules.patience is None or has_lost_patience(run, rules, now):
            return replace(stop, message=f"{outage}, and {stop.message}")
        return ModelCallDelayed(reason="budget", until=now + _BUDGET_TIMER, outage=outage)
    lost = run.model.lost_calls
    if stop.code in ("max_cost", "max_tokens") and lost:
        calls = "1 lost call was" if lost == 1 else f"{lost} lost calls were"
        message = f"{outage}. {calls} charged in full, and {stop.message}"
        return RunStopping(code="model_error", message=message, retryable=True)
    return stop
