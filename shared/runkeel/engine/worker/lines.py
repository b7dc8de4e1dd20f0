"""Waking the runs that wait for a model, as soon as its breaker or its throttle has room.

A run that may not call its model now gives up its slot and waits in a *line*, which is no more than
a value of `waiting_on` that such runs share. Each of them also has a timer, so none depends on the
worker that put it there. This task only spares them the delay.
"""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from runkeel.engine.worker.alarm import Alarm
from runkeel.store import timers
from runkeel.store.database import Database

_LOOK_SECONDS = 0.1
_IDLE_SECONDS = 60
# A run that was woken may be claimed by another worker, so its place is kept only for so long.
_ARRIVING_SECONDS = 1


class Limiter(Protocol):
    """Something that lets only so many calls through: a `Breaker` or a `Throttle`."""

    line: str
    next_call_at: int

    @property
    def room(self) -> int | None:
        """How many more calls may be made now, or None for any number."""


@dataclass(slots=True)
class _Line:
    """What this worker knows of the runs that wait for one limiter."""

    limiter: Limiter
    joined: int = 0  # How many runs this worker has put in the line, ever.
    on_their_way: int = 0  # Runs that were woken, and have not come back to the limiter.
    woken_at: float = 0

    @property
    def places(self) -> int:
        """How many runs to wake now."""
        room = self.limiter.room
        if room is None:
            return timers.BATCH
        if time.monotonic() - self.woken_at > _ARRIVING_SECONDS:
            self.on_their_way = 0
        return max(room - self.on_their_way, 0)


class Lines:
    """The task that wakes runs from the lines in which this worker has left any."""

    def __init__(
        self, db: Database, agents: Collection[str], wake_scheduler: Callable[[], None]
    ) -> None:
        self._db = db
        self._agents = agents
        self._wake_scheduler = wake_scheduler
        self._lines: dict[str, _Line] = {}
        self._occupied: dict[str, _Line] = {}  # Those that may still hold runs.
        self._alarm = Alarm()

    @property
    def is_about_to_wake_runs(self) -> bool:
        return any(line.places for line in self._occupied.values())

    @property
    def next_opening(self) -> int | None:
        """The first time at which a limiter that runs wait for will have room again."""
        now = self._db.clock()
        times = (line.limiter.next_call_at for line in self._occupied.values())
        return min((opens_at for opens_at in times if opens_at > now), default=None)

    def admits(self, limiter: Limiter, *, has_waited: bool) -> bool:
        """Return whether a run may make its call now. A newcomer does not overtake the line."""
        room = limiter.room
        if room is None:
            return True
        line = self._line_of(limiter)
        if has_waited:
            line.on_their_way = max(line.on_their_way - 1, 0)
            return room > 0
        return line.places > 0 and limiter.line not in self._occupied

    def adopt(self, limiter: Limiter) -> None:
        """Look after a line in which an earlier worker may have left runs."""
        self._occupied[limiter.line] = self._line_of(limiter)

    def run_is_waiting(self, waiting_on: str) -> None:
        """Look after the line that a run has just joined, if what it waits on is a line."""
        if line := self._lines.get(waiting_on):
            line.joined += 1
            self._occupied[waiting_on] = line
            self._alarm.ring()

    def look_again(self) -> None:
        """Look at the lines now, because a call has ended and may have made room."""
        if self._occupied:
            self._alarm.ring()

    async def serve(self) -> None:
        """Wake runs until cancelled."""
        while True:
            for line in list(self._occupied.values()):
                await self._db.retry_while_down(partial(self._wake_from, line))
            await self._alarm.wait(_LOOK_SECONDS if self._occupied else _IDLE_SECONDS)

    def _line_of(self, limiter: Limiter) -> _Line:
        line = self._lines.setdefault(limiter.line, _Line(limiter))
        line.limiter = limiter  # Two keys' throttles can, rarely, have one name for their lines.
        return line

    async def _wake_from(self, line: _Line) -> None:
        name, places, joined_before = line.limiter.line, line.places, line.joined
        if not places:
            return
        async with self._db.read() as connection:
            rows = await timers.first_in_line(connection, name, self._agents, places)
        if rows:
            line.on_their_way += len(rows)
            line.woken_at = time.monotonic()
            async with self._db.transaction() as connection:
                await timers.wake_from_line(connection, name, rows)
            self._wake_scheduler()
        if len(rows) < places and line.joined == joined_before:
            del self._occupied[name]
