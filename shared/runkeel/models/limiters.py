"""A worker's breakers and throttles, which all of its agents share."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from runkeel.core.jsontext import digest
from runkeel.models.breaker import Breaker, EndpointName, endpoint_id
from runkeel.models.throttle import Throttle


class LimiterKey(NamedTuple):
    """What the calls that share a breaker or a throttle have in common."""

    url: str
    model: str
    credentials: Hashable  # An API key, or the ids of the functions that give credentials.


class Limiters:
    """The breakers and the throttles of each model at each URL.

    Each API key has its own throttle. Calls that depend on a function for their credentials have
    their own breaker, so that a function which fails holds up no other call.
    """

    def __init__(self, clock: Callable[[], int]) -> None:
        self._clock = clock
        self._breakers: dict[LimiterKey, Breaker] = {}
        self._throttles: dict[LimiterKey, Throttle] = {}
        self._function_numbers: dict[Hashable, int] = {}

    def breaker(self, key: LimiterKey, name: EndpointName) -> Breaker:
        if key not in self._breakers:
            self._breakers[key] = Breaker(self._line("outage", key), name, self._clock)
        return self._breakers[key]

    def throttle(self, key: LimiterKey) -> Throttle:
        if key not in self._throttles:
            self._throttles[key] = Throttle(self._line("rate_limit", key), self._clock)
        return self._throttles[key]

    def _line(self, reason: str, key: LimiterKey) -> str:
        """Return the name of the line in which runs wait for a limiter.

        It is stored, so it has too little of a key's hash to give the key away. Functions are
        numbered as they are met. Where workers differ in that, a run is woken by its timer.
        """
        line = f"{reason}:{endpoint_id(key.url, key.model)}"
        if not key.credentials:
            return line
        if isinstance(key.credentials, str):
            return line + digest(key.credentials)[:4]
        number = self._function_numbers.setdefault(key.credentials, len(self._function_numbers))
        return f"{line}f{number}"
