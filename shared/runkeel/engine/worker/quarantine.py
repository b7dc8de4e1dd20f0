"""A run that is suspected of killing its worker goes on alone, so that blame is certain."""

import asyncio

from runkeel.engine.lease import Lease


class CrashQuarantine:
    """A lock that a worker's ordinary runs share, and that a suspect holds alone.

    When a worker dies, any of its runs may be the cause. A run that was there for several such
    deaths is a suspect. While one is in the worker, the others stand aside between two actions and
    the scheduler claims nothing, so the next death can be counted against that run alone.
    """

    def __init__(self) -> None:
        self._suspects = 0  # Those that wait for their turn, and the one that has it.
        self._executing: set[Lease] = set()
        self._alone: Lease | None = None
        self._changed = asyncio.Event()

    @property
    def wanted(self) -> bool:
        """Whether a suspect has the worker to itself, or is waiting to."""
        return self._suspects > 0

    def is_alone(self, lease: Lease) -> bool:
        return self._alone is lease

    def join(self, lease: Lease) -> None:
        """Count a run as executing."""
        self._executing.add(lease)

    def leave(self, lease: Lease) -> None:
        """Stop counting a run as executing. If it was alone, its turn is over."""
        self._executing.discard(lease)
        if not self.wanted:
            return
        if self._alone is lease:
            self._alone = None
            self._suspects -= 1
        self._wake_waiters()

    async def stand_aside(self, lease: Lease) -> None:
        """Wait, between two actions of a run, until no suspect is left."""
        self.leave(lease)
        while self.wanted:
            await self._changed.wait()
        self.join(lease)

    async def isolate(self, lease: Lease) -> None:
        """Wait until nothing else executes. The suspect is then alone until it leaves."""
        self._suspects += 1
        self.leave(lease)
        try:
            while self._executing:
                await self._changed.wait()
        except BaseException:
            self._suspects -= 1
            self._wake_waiters()
            raise
        self._alone = lease
        self.join(lease)

    def _wake_waiters(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
