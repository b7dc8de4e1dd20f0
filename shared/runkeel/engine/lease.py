"""One worker's hold on one run."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from runkeel.core.entries import RunRequested


class Lost(BaseException):
    """Another worker has claimed the run. Not an `Exception`, so no broad handler swallows it."""


class Interrupted(Exception):
    """A wait was ended early, because the run was cancelled or lost."""


@dataclass(eq=False, slots=True)
class Lease:
    row: int
    epoch: int
    position: int
    good_until: float  # On the monotonic clock, and never later than the database's own view.
    signals: int = 0
    crashes: int = 0
    taken_over: bool = False
    requested: RunRequested | None = None  # The whole journal of a run that was claimed at intake.
    lost: bool = False
    signalled: bool = False
    cancel_seen: bool = False
    _timeouts: set[asyncio.Timeout] = field(default_factory=set)

    @property
    def fresh(self) -> bool:
        return time.monotonic() < self.good_until

    def cancel(self) -> None:
        if not self.cancel_seen:
            self.cancel_seen = self.signalled = True
            self._interrupt()

    def lose(self) -> None:
        self.lost = True
        self._interrupt()

    def _interrupt(self) -> None:
        for timeout in self._timeouts:
            if not timeout.expired():
                timeout.reschedule(0)
        self._timeouts.clear()

    @asynccontextmanager
    async def interruptible(self, seconds: float | None) -> AsyncIterator[None]:
        """For work that is safe to abandon. Raises `Interrupted` or `TimeoutError`."""
        if self.lost or (self.signalled and self.cancel_seen):
            raise Interrupted
        timeout = asyncio.timeout(seconds)
        try:
            async with timeout:
                self._timeouts.add(timeout)
                yield
        except TimeoutError:
            if timeout in self._timeouts:
                raise
            raise Interrupted from None
        finally:
            self._timeouts.discard(timeout)
