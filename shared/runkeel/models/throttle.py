"""The throttle that slows all of a worker's calls to a model when one meets a rate limit."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple

# Once this many calls at once are allowed again, the limit is taken to be over.
_RECOVERED = 256


class Throttle:
    """A limit on the calls in flight to one model, which applies only after a 429.

    Nothing is sent until the back-off ends, and then one call at a time. Each success allows one
    more call at once.
    """

    def __init__(self, clock: Callable[[], int]) -> None:
        self._clock = clock
        self.closed_until = 0
        self._allowed_at_once: int | None = None  # None while there is no limit.
        self._in_flight = 0
        self._waiters: deque[asyncio.Future[None]] = deque()

    @property
    def closed(self) -> bool:
        """Whether a back-off is still running."""
        return self._clock() < self.closed_until

    @property
    def full(self) -> bool:
        """Whether as many calls are in flight as are allowed."""
        return self._allowed_at_once is not None and self._in_flight >= self._allowed_at_once

    async def room(self) -> None:
        """Wait until a call has ended. The caller then looks again."""
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        await waiter

    def enter(self) -> None:
        """Count a call that is about to be sent."""
        self._in_flight += 1

    def leave(self, *, answered: bool = False) -> None:
        """Count a call that has ended, and wake those that wait for room."""
        self._in_flight -= 1
        if answered and self._allowed_at_once is not None and not self.closed:
            self._allowed_at_once = (
                self._allowed_at_once + 1 if self._allowed_at_once < _RECOVERED else None
            )
        # All look again, in order: one that was woken alone might end without making its call.
        while self._waiters:
            waiter = self._waiters.popleft()
            if not waiter.done():
                waiter.set_result(None)

    def close(self, until: int) -> None:
        """Allow no call before the time `until`, and then one at a time."""
        self.closed_until = max(self.closed_until, until)
        self._allowed_at_once = 1


class ThrottleKey(NamedTuple):
    """What a provider counts a rate limit by. Agents that share these share a throttle."""

    url: str
    model: str
    api_key: str


Throttles = defaultdict[ThrottleKey, Throttle]
