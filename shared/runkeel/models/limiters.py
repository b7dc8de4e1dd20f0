"""A worker's breakers and throttles, which all of its agents share."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from runkeel.core.jsontext import digest
from runkeel.models.breaker import Breaker, EndpointName, endpoint_id
from runkeel.models.throttle import Throttle


class ThrottleKey(NamedTuple):
    """What a provider counts a rate limit by. Agents that share these share a throttle."""

    url: str
    model: str
    api_key: Hashable


class Limiters:
    """One breaker for each model at each URL, and one throttle for each key that is used there."""

    def __init__(self, clock: Callable[[], int]) -> None:
        self._clock = clock
        self._breakers: dict[tuple[str, str], Breaker] = {}
        self._throttles: dict[ThrottleKey, Throttle] = {}

    def breaker(self, url: str, name: EndpointName) -> Breaker:
        if (url, name.model) not in self._breakers:
            self._breakers[url, name.model] = Breaker(url, name, self._clock)
        return self._breakers[url, name.model]

    def throttle(self, key: ThrottleKey) -> Throttle:
        if key not in self._throttles:
            # The line's name is stored, so it has too little of the hash to give a key away.
            account = digest(key.api_key)[:4] if isinstance(key.api_key, str) else ""
            line = f"rate_limit:{endpoint_id(key.url, key.model)}{account}"
            self._throttles[key] = Throttle(line, self._clock)
        return self._throttles[key]
