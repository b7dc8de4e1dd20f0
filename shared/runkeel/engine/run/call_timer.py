"""The time that one model call has, which a stream extends with each part of its reply."""

import math
import time
from collections.abc import Callable

# A stream's timer is moved this many times in one time-out at most, and not for every chunk.
_MOVES_IN_A_TIMEOUT = 50


class CallTimer:
    """Limits the model's silence to its time-out, and the whole call to what the run has left.

    Args:
        timeout: The longest silence. An unstreamed call is silent until its reply.
        seconds_left: Until the run's deadline, or the end of its `max_seconds`.
    """

    def __init__(self, timeout: float, seconds_left: float) -> None:
        self.first_limit = min(timeout, seconds_left)
        self.extend: Callable[[float], None] | None = None  # Is given the seconds from now.
        self._timeout = timeout
        self._heard_at = time.monotonic()
        self._ends_at = self._heard_at + seconds_left
        self._longest_silence = 0.0
        self._moves_again_at = -math.inf
        self._has_heard = False

    def heard(self) -> None:
        """Take note that the model has written something."""
        now = time.monotonic()
        self._longest_silence = max(self._longest_silence, now - self._heard_at)
        self._heard_at = now
        if now >= self._moves_again_at and self.extend:
            slack = self._timeout / _MOVES_IN_A_TIMEOUT
            self._has_heard = True
            self._moves_again_at = now + slack
            self.extend(min(self._timeout + slack, self._ends_at - now))

    @property
    def longest_silence(self) -> float:
        return max(self._longest_silence, time.monotonic() - self._heard_at)

    @property
    def cut_after(self) -> float | None:
        """The seconds of silence after which the run's own limits ended the call, if they did."""
        seconds = self._ends_at - self._heard_at
        return seconds if seconds < self._timeout else None

    @property
    def problem(self) -> str:
        """What to say of a call whose time is up."""
        if not self._has_heard:
            return f"no reply within {self.first_limit:.3g} s"
        if self.cut_after is None:
            return f"the reply fell silent for {self._timeout:.3g} s"
        return "the run's time was up before the reply ended"
