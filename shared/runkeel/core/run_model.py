"""The part of a run's state that concerns its calls to the model."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from runkeel.core.entries import (
    ModelCallDelayed,
    ModelCallFailed,
    ModelCallReserved,
    ModelReplied,
    Outage,
    RunWaiting,
)
from runkeel.core.output_caps import CAP_TOO_HIGH, CAP_TOO_LOW


class Exchange(NamedTuple):
    """A model call that was answered."""

    reservation: ModelCallReserved
    reply: ModelReplied

    @property
    def measures_the_prompt(self) -> bool:
        """Whether the reply's count of input tokens is the true size of the prompt.

        What a hosted tool fetched is counted in one call's input, and is not in the next.
        """
        return not self.reply.estimated and not self.reply.hosted


@dataclass(slots=True)
class ModelCalls:
    """Which model a run is using, and how its calls have gone since the last reply."""

    index: int = 0  # 0 is the agent's model, and the fallbacks follow.
    reservation: ModelCallReserved | None = None  # Of a call that is in flight, or was cut off.
    attempt: int = 0  # Which of its step's calls the latest one is, counted from 1.
    is_answered: bool = False  # Whether the latest call has its reply, and so has ended its step.
    was_withdrawn: bool = False  # The latest one was. If it was a retry, that has been counted.
    last_exchange: Exchange | None = None
    last_failure: ModelCallFailed | None = None
    fell_back_after: ModelCallFailed | None = None  # The last failure of the model before this one.
    failures: int = 0  # Of this model, in ways that are worth another try.
    excused: int = 0  # Those of them that `patience` covers. The rest count against `retries`.
    lost_calls: int = 0  # Calls that an outage left unanswered, and that were charged in full.
    outage: Outage | None = None  # The one that the run is waiting out.
    waiting_since: int | None = None  # When an outage or a rate limit first held the run up.
    overflows: int = 0  # Failures because the prompt was too long.
    last_delay: ModelCallDelayed | None = None
    delays: int = 0  # Since the last call that could be made.
    has_waited: bool = False  # Whether the run has given up its slot since the last delay.
    # The transcript's size at the last exchange. None once the transcript has been compacted.
    measured_size: int | None = None
    just_summarised: bool = False
    reminder: str = ""  # What the latest call was told of the state and the plan.
    # The one call that is made, whatever has failed, once unanswered inputs have been left out.
    last_try: Literal["unused", "due", "used"] = "unused"
    is_on_last_try: bool = False  # Whether the latest reservation was for that call.

    def record_waiting(self, waiting: RunWaiting) -> None:
        self.has_waited = True
        if waiting.is_for_a_pause:  # Its patience starts afresh, or a long pause would use it up.
            self.waiting_since = None

    def record_delay(self, delay: ModelCallDelayed) -> None:
        self.last_delay = delay
        self.delays += 1
        self.has_waited = False
        self.outage = delay.outage or self.outage
        if delay.line or delay.outage:
            self.waiting_since = self.waiting_since or delay.at

    def record_reservation(self, reservation: ModelCallReserved) -> None:
        self.reservation = reservation
        self.attempt = 1 if self.is_answered else self.attempt + 1
        self.is_answered = False
        self.was_withdrawn = False
        if reservation.reminder is not None:
            self.reminder = reservation.reminder
        self._forget_delays()
        self.is_on_last_try = self.last_try == "due"
        if self.is_on_last_try:
            self.last_try = "used"

    def withdraw_reservation(self) -> None:
        self.reservation = None
        self.attempt -= 1
        self.was_withdrawn = True
        if self.is_on_last_try:
            self.last_try = "due"

    def allow_a_last_try(self) -> None:
        self.last_try = "due"
        self.overflows = 0
        self._forget_delays()

    def record_failure(self, failure: ModelCallFailed) -> None:
        self.reservation = None
        self.last_failure = failure
        if failure.reason == "context_overflow":
            self.overflows += 1
        elif failure.reason not in ("cut_off", CAP_TOO_LOW, CAP_TOO_HIGH):
            self.failures += 1
            self.excused += failure.excused
            self.outage = failure.outage
        if failure.outage or failure.excused:
            self.waiting_since = self.waiting_since or failure.at
        if failure.outage and failure.estimated:
            self.lost_calls += 1

    def record_reply(self, reply: ModelReplied) -> Exchange:
        assert self.reservation is not None
        self.last_exchange = Exchange(self.reservation, reply)
        self.is_answered = True
        self.just_summarised = self.reservation.summarises is not None
        self.reservation = None
        self._forget_failures()
        return self.last_exchange

    def fall_back(self) -> None:
        self.fell_back_after = self.last_failure if self.failures else None
        self._change_model(self.index + 1)

    def start_over(self) -> None:
        """Go back to the agent's first model. The run's patience goes on running out."""
        self.fell_back_after = None
        self._change_model(0)

    def start_afresh(self) -> None:
        """Go back to the agent's first model with all its retries, for a run that is retried."""
        self.index = 0
        self.last_try = "unused"
        self._forget_failures()
        self._forget_delays()

    def _change_model(self, index: int) -> None:
        self.index = index
        self.failures = 0
        self.excused = 0
        self._forget_delays()

    def _forget_failures(self) -> None:
        self.last_failure = None
        self.fell_back_after = None
        self.failures = 0
        self.excused = 0
        self.lost_calls = 0
        self.outage = None
        self.waiting_since = None
        self.overflows = 0

    def _forget_delays(self) -> None:
        self.last_delay = None
        self.delays = 0
