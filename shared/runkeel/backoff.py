"""The one way in which runkeel pauses between tries of something that failed."""

import asyncio
import random

# After this many pauses every one is the longest, and the power would only overflow.
_MOST_PAUSES = 100


class Backoff:
    """Pauses that grow from `first` to `longest` seconds, each `growth` times the one before.

    Each is shortened at random by up to half, so that workers which failed together do not all
    try again together.
    """

    def __init__(self, first: float, longest: float, growth: float = 2.0) -> None:
        self._first = first
        self._longest = longest
        self._growth = growth
        self._pauses = 0

    def pause_after(self, earlier_pauses: int) -> float:
        """Return a pause in seconds, for a caller that keeps its own count, as a journal does."""
        grown = self._first * self._growth ** min(earlier_pauses, _MOST_PAUSES)
        return min(grown, self._longest) * random.uniform(0.5, 1)

    def next_pause(self) -> float:
        """Return the next pause in seconds, and count it."""
        pause = self.pause_after(self._pauses)
        self._pauses += 1
        return pause

    async def sleep(self) -> None:
        """Sleep through the next pause."""
        await asyncio.sleep(self.next_pause())

    def reset(self) -> None:
        """Start again from the shortest pause, after a success."""
        self._pauses = 0
