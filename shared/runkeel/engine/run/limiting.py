"""Getting a model call past the worker's breaker and throttle, and telling them how it went."""

from runkeel.core.entries import ModelCallDelayed, ModelCallFailed, Outage
from runkeel.core.outages import OUTAGE_FAULTS
from runkeel.core.output_caps import CAP_TOO_LOW
from runkeel.engine.run.context import RunContext
from runkeel.models.breaker import PAUSES_AFTER_LOST_CALLS, Breaker
from runkeel.models.throttle import Throttle
from runkeel.models.wire import ModelError

# A call that the run's own limits end sooner than this says nothing about the provider.
_TELLING_SILENCE_SECONDS = 30


class LimitedCall:
    """One model call's way past the limiters of its endpoint."""

    def __init__(self, context: RunContext, breaker: Breaker, throttle: Throttle) -> None:
        self._context = context
        self._breaker = breaker
        self._throttle = throttle
        self._began_at = context.worker.db.clock()
        self._is_probe = False

    @property
    def outage(self) -> Outage | None:
        """The outage that may have used up a limit: the one going on, or one that this step met."""
        model = self._context.run.model
        awaits_credit = model.last_delay is not None and model.last_delay.reason == "budget"
        earlier = model.outage if model.lost_calls or awaits_credit else None
        return self._breaker.costly_outage or earlier

    def delay(self) -> ModelCallDelayed | None:
        """Return why the call has to wait, or None if it may be made now."""
        breaker, throttle = self._breaker, self._throttle
        model, lines = self._context.run.model, self._context.worker.lines
        earlier = model.last_delay
        if earlier and earlier.reason == "outage" and earlier.outage:
            breaker.learn_of(earlier.outage, seen_at=earlier.at)

        has_waited = model.waiting_since is not None or model.last_failure is not None
        if not lines.admits(breaker, has_waited=has_waited):
            return ModelCallDelayed(
                reason="outage",
                until=breaker.next_call_at,
                line=breaker.line,
                outage=breaker.outage,
            )
        if not lines.admits(throttle, has_waited=has_waited):
            return ModelCallDelayed(
                reason="rate_limit",
                until=throttle.next_call_at,
                line=throttle.line,
                refused_since=throttle.refused_since,
            )
        return None

    def __enter__(self) -> None:
        """Count the call against both limiters. Nothing may be awaited since `delay`."""
        self._is_probe = self._breaker.enter()
        self._throttle.enter()

    def __exit__(self, *_: object) -> None:
        self._throttle.leave()
        if self._is_probe:
            self._breaker.end_probe()
        self._context.worker.lines.look_again()

    def record_reply(self) -> None:
        self._breaker.record_reply(self._began_at)
        self._throttle.record_reply()

    def record_failure(self, failure: ModelCallFailed, error: ModelError) -> None:
        """Tell the limiters of a failure, and add what they know of it to its entry."""
        is_patient = self._context.rules.patience is not None
        if error.reason == CAP_TOO_LOW:  # The model did answer.
            self.record_reply()
        elif error.reason == "rate_limit":
            self._throttle.record_rate_limit(self._context.retry_time(0, error.retry_after))
            failure.excused = is_patient
        elif error.reason in OUTAGE_FAULTS:
            outage = self._breaker.record_failure(
                self._context.lease.row,
                self._began_at,
                is_probe=self._is_probe,
                is_lost=error.billed,
                retry_after=error.retry_after,
            )
            if not self._others_succeed() and not self._brought_its_fault_along():
                failure.outage = outage
                failure.excused = is_patient
                self._set_next_try(failure, error)

    def record_silence(self, failure: ModelCallFailed, error: ModelError, seconds: float) -> None:
        """Record a call that the run's `max_seconds` or deadline ended before its time-out.

        The provider may hang, or only be slow. So that `max_seconds` keeps its meaning, patience
        covers one such call in a step, and more only while the breaker is open.
        """
        is_answering = self._breaker.has_answered_a_call_begun_after(self._began_at)
        if seconds < _TELLING_SILENCE_SECONDS or is_answering:
            return
        self.record_failure(failure, error)
        if self._context.run.model.lost_calls and not self._breaker.outage:
            failure.excused = False

    def _others_succeed(self) -> bool:
        """Return whether the model has answered another call since this run's last such failure."""
        model = self._context.run.model
        earlier = model.last_failure
        if earlier is None or earlier.reason not in OUTAGE_FAULTS or not model.failures:
            return False
        return self._breaker.has_answered_a_call_begun_after(earlier.at)

    def _brought_its_fault_along(self) -> bool:
        """Return whether the run came to this fallback from a model that was answering others.

        A fallback is idle then, so no other call would ever show that the request is at fault.
        """
        failure = self._context.run.model.fell_back_after
        was_its_own = failure is not None and failure.reason in OUTAGE_FAULTS and not failure.outage
        return was_its_own and self._breaker.outage is None

    def _set_next_try(self, failure: ModelCallFailed, error: ModelError) -> None:
        context = self._context
        if self._breaker.outage:
            # The run goes straight to the line, from which it is woken when the outage ends.
            failure.retry_at = context.time_in(error.retry_after or 0)
        elif failure.excused and error.billed:
            pause = PAUSES_AFTER_LOST_CALLS.pause_after(context.run.model.lost_calls)
            failure.retry_at = max(failure.retry_at, context.time_in(pause))
