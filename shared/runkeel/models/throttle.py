"""A rate limit slows all of a worker's calls to that model together."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable

# Once this many calls at once are allowed again, the limit is taken to be over.
_RECOVERED = 256


class Throttle:
    """After a 429 nothing is sent until its back-off ends, and then one call at a time.

    Each success allows one more call at once.
    """

    def __init__(self, clock: Callable[[], int]) -> None:
        self._clock = clock
        self.closed_until = 0
        self._window: int | None = None
        self._in_flight = 0
        self._queue: deque[asyncio.Future[None]] = deque()

    @property
    def closed(self) -> bool:
        return self._clock() < self.closed_until

    @property
    def full(self) -> bool:
        return self._window is not None and self._in_flight >= self._window

    async def room(self) -> None:
        """Wait until a call has ended. The caller then looks again."""
        turn = asyncio.get_running_loop().create_future()
        self._queue.append(turn)
        await turn

    def enter(self) -> None:
        self._in_flight += 1

    def leave(self, *, answered: bool = False) -> None:
        self._in_flight -= 1
        if answered and self._window is not None and not self.closed:
            self._window = self._window + 1 if self._window < _RECOVERED else None
        # All look again, in order: one that was woken alone might end without making its call.
        while self._queue:
            if not (turn := self._queue.popleft()).done():
                turn.set_result(None)

    def close(self, until: int) -> None:
        self.closed_until, self._window = max(self.closed_until, until), 1


# By address, model and key: agents that share a rate limit share its throttle.
Throttles = defaultdict[tuple[str | None, str, str | None], Throttle]
