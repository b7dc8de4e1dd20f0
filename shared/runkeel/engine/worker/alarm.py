"""A way to wake a background task that otherwise polls."""

import asyncio
from contextlib import suppress


class Alarm:
    """What one background task sleeps on. A ring while it is awake ends its next sleep at once."""

    def __init__(self) -> None:
        self._rung = asyncio.Event()

    def ring(self) -> None:
        self._rung.set()

    async def wait(self, seconds: float) -> None:
        """Sleep until the alarm rings, or for `seconds` at most."""
        if not self._rung.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._rung.wait()
        self._rung.clear()
