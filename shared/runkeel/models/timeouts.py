"""How long one call to a model may take."""

from runkeel.core.limits import as_seconds
from runkeel.definitions.model import DefaultSeconds, Model

_SLOW_TOKENS_PER_SECOND = 40


class Timeouts:
    """Chooses the time-out of each call to one model. One that the definition states always holds.

    A short time-out finds a provider that hangs sooner, but a reply that is only slow must not
    pass for an outage. So a call gets the time to fill its output cap once there is a sign that it
    needs it.
    """

    def __init__(self, model: Model) -> None:
        self._usual = as_seconds("timeout", model.timeout)
        self._is_stated = not isinstance(model.timeout, DefaultSeconds)
        self._has_been_slow = False

    def seconds_for(self, output_tokens: int, *, may_be_long: bool) -> float:
        """Return the time-out of a call whose reply can have so many tokens."""
        if self._is_stated or not (may_be_long or self._has_been_slow):
            return self._usual
        return max(self._usual, output_tokens / _SLOW_TOKENS_PER_SECOND)

    def record_reply(self, seconds: float) -> None:
        """Take note of how long a call took to be answered."""
        self._has_been_slow |= seconds > self._usual
