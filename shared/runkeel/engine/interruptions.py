"""Work that is safe to abandon, and the two things that end it: its time limit, or an interruption.

A run sets a limit for each model call and each read, and almost none of them is reached. Starting
and stopping a timer for each would take a thirtieth of a step's CPU time, so they share one.
"""

import asyncio
import math
from types import TracebackType


class Interrupted(Exception):
    """Some work was abandoned, because the run was cancelled or lost."""


class WorkInProgress:
    """All of one run's interruptible work."""

    __slots__ = ("_ends_at", "_rings_at", "_timer")

    def __init__(self) -> None:
        self._ends_at: dict[asyncio.Timeout, float] = {}  # On the event loop's clock.
        self._timer: asyncio.TimerHandle | None = None
        self._rings_at = math.inf  # At or before the earliest limit that is still to come.

    def __contains__(self, timeout: asyncio.Timeout) -> bool:
        return timeout in self._ends_at

    def limit(self, timeout: asyncio.Timeout, seconds: float) -> None:
        """Have a time-out expire in so many seconds, in place of any earlier limit."""
        loop = asyncio.get_running_loop()
        ends_at = self._ends_at[timeout] = loop.time() + seconds
        if ends_at < self._rings_at:
            self._set_timer(ends_at)

    def forget(self, timeout: asyncio.Timeout) -> None:
        self._ends_at.pop(timeout, None)

    def interrupt(self) -> None:
        """End all work now. Each block finds its time-out gone, and so raises `Interrupted`."""
        for timeout in self._ends_at:
            _expire(timeout)
        self._ends_at.clear()

    def stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        self._rings_at = math.inf

    def _set_timer(self, rings_at: float) -> None:
        self.stop_timer()
        if rings_at < math.inf:
            self._timer = asyncio.get_running_loop().call_at(rings_at, self._ring)
            self._rings_at = rings_at

    def _ring(self) -> None:
        # A timer may ring a little before its time.
        now = max(asyncio.get_running_loop().time(), self._rings_at)
        for timeout, ends_at in self._ends_at.items():
            if ends_at <= now:
                _expire(timeout)
        later = (ends_at for ends_at in self._ends_at.values() if ends_at > now)
        self._set_timer(min(later, default=math.inf))


class Interruptible:
    """A block that raises `TimeoutError` after `seconds`, or `Interrupted` if it is interrupted."""

    __slots__ = ("_seconds", "_timeout", "_work")

    def __init__(self, work: WorkInProgress, seconds: float | None) -> None:
        self._work = work
        self._seconds = math.inf if seconds is None else seconds
        self._timeout = asyncio.Timeout(None)

    async def __aenter__(self) -> "Interruptible":
        await self._timeout.__aenter__()
        self._work.limit(self._timeout, self._seconds)
        return self

    async def __aexit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        was_interrupted = self._timeout not in self._work
        self._work.forget(self._timeout)
        try:
            await self._timeout.__aexit__(error_type, error, traceback)
        except TimeoutError:
            if was_interrupted:
                raise Interrupted from None
            raise
        # The block may have raised a `TimeoutError` of its own before the interruption reached it.
        if was_interrupted and isinstance(error, TimeoutError):
            raise Interrupted from None

    def extend(self, seconds: float) -> None:
        """Give the block so many seconds from now, in place of what it had left."""
        if self._timeout in self._work:
            self._work.limit(self._timeout, seconds)


def _expire(timeout: asyncio.Timeout) -> None:
    if not timeout.expired():
        timeout.reschedule(0)
