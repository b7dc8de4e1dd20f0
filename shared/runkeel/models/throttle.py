"""The throttle that slows all of a worker's calls to a model when one meets a rate limit."""

from collections.abc import Callable

# Once this many calls at once are allowed again, the limit is taken to be over.
_RECOVERED = 256


class Throttle:
    """A limit on the calls in flight to one model, which applies only after a 429.

    Nothing is sent until the back-off ends, and then one call at a time. Each success allows one
    more call at once.
    """

    def __init__(self, line: str, clock: Callable[[], int]) -> None:
        self.line = line
        self._clock = clock
        self.next_call_at = 0
        self.refused_since: int | None = None  # The time of the first 429 since the last reply.
        self._allowed_at_once: int | None = None  # None while there is no limit.
        self._in_flight = 0

    @property
    def room(self) -> int | None:
        """How many more calls may be made now, or None for any number."""
        if self._allowed_at_once is None:
            return None
        if self._clock() < self.next_call_at:
            return 0
        return max(self._allowed_at_once - self._in_flight, 0)

    def enter(self) -> None:
        """Count a call that is about to be sent."""
        self._in_flight += 1

    def leave(self) -> None:
        """Count a call that has ended."""
        self._in_flight -= 1

    def record_reply(self) -> None:
        self.refused_since = None
        allowed = self._allowed_at_once
        if allowed is not None and self._clock() >= self.next_call_at:
            self._allowed_at_once = allowed + 1 if allowed < _RECOVERED else None

    def record_rate_limit(self, until: int) -> None:
        """Allow no call before the time `until`, and then one at a time."""
        self.next_call_at = max(self.next_call_at, until)
        self._allowed_at_once = 1
        self.refused_since = self.refused_since or self._clock()
