"""One attempt's place under its tool's `rate` and `max_concurrency`, as its worker knows it."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from runkeel.core.times import SECOND
from runkeel.core.tool_limits import ToolLimit
from runkeel.engine.threads import OnStray, when_stray_ends

# An attempt's request has reached its target once the attempt has ended. For a slow attempt it is
# taken to have arrived after half of the rate's period, and this long at most.
_LONGEST_ARRIVAL_SECONDS = 5
# That time is slept in parts, so that a pause of the worker cannot use all of it up.
_ARRIVAL_PARTS = 5


@dataclass(eq=False)
class Place:
    """The right to make one attempt. The heartbeat renews it, and `on_change` has it stored."""

    limit: ToolLimit
    on_change: Callable[["Place"], None]
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    good_until: float = 0  # On the monotonic clock, and never later than the database's own view.
    was_used: bool = False
    has_ended: bool = False
    _has_stray: bool = False
    _arrival: asyncio.Task[None] | None = None

    @property
    def fresh(self) -> bool:
        """Whether the place is sure never to have lapsed."""
        return time.monotonic() < self.good_until

    async def use(self, attempt: Callable[..., Awaitable[Any]], on_stray: OnStray | None) -> Any:
        """Make the attempt, and hold the place until its code has stopped running."""

        def follow(stray: Future[Any]) -> None:
            self._has_stray = True
            when_stray_ends(stray, self._end)
            if on_stray:
                on_stray(stray)

        self.was_used = True
        if self.limit.rate:
            self._arrival = asyncio.create_task(self._report_arrival())
        try:
            return await attempt(on_stray=follow)
        finally:
            if not self._has_stray:
                self._end()

    def release_if_unused(self) -> None:
        """Give the place back, so that it counts against neither limit."""
        if not self.was_used:
            self._end()

    def _end(self) -> None:
        if self._arrival:
            self._arrival.cancel()
        if not self.has_ended:
            self.has_ended = True
            self.on_change(self)

    async def _report_arrival(self) -> None:
        seconds = min(self.limit.period / SECOND / 2, _LONGEST_ARRIVAL_SECONDS)
        for _ in range(_ARRIVAL_PARTS):
            await asyncio.sleep(seconds / _ARRIVAL_PARTS)
        self.on_change(self)
