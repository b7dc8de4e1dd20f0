"""Waking the runs that wait for a tool's `rate` or `max_concurrency`, one for each free place.

Unlike a model's line (`lines.py`), a tool's is shared by all workers, so all that is known of it is
in the database. Every worker looks after every line, and none is a leader.
"""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.times import SECOND
from runkeel.core.tool_limits import ToolLimit
from runkeel.engine.worker.alarm import Alarm
from runkeel.engine.worker.places import Places
from runkeel.engine.worker.version_registry import VersionRegistry
from runkeel.store import tool_lines, tool_places
from runkeel.store.database import Database
from runkeel.store.dialects import dialect_of
from runkeel.store.tool_places import Room

# A worker looks at once when one of its runs joins a line or frees a place. This is for the rest.
_LOOK_SECONDS = 1
_SHORTEST_PAUSE_SECONDS = 0.002
_SWEEP_SECONDS = 30
_MOST_AT_ONCE = 100  # Calls that are called up in one transaction, which holds the tool's lock.


class ToolLines:
    """The task that stores what became of a worker's places, and hands out the free ones."""

    def __init__(
        self,
        db: Database,
        places: Places,
        *,
        limits: Mapping[str, ToolLimit],
        agents: Collection[str],
        versions: VersionRegistry,
        alarm: Alarm,
        wake_scheduler: Callable[[], None],
    ) -> None:
        self._db = db
        self._places = places
        self._limits = limits
        self._agents = agents
        self._versions = versions
        self._alarm = alarm
        self._wake_scheduler = wake_scheduler
        self._served_last: dict[str, str] = {}  # For each tool, the tenant that had the last turn.
        self._no_longer_limited: set[str] = set()  # Tools whose line a deploy has left behind.
        self._swept_at = float("-inf")  # On the monotonic clock.
        self._one_look_at_a_time = asyncio.Lock()

    def look_again(self) -> None:
        """Look at the lines now, because a run has begun to wait in one."""
        self._alarm.ring()

    async def serve(self) -> None:
        """Wake runs until cancelled."""
        while True:
            next_look = await self.look()
            pause: float = _LOOK_SECONDS if self._limits else _SWEEP_SECONDS
            if next_look is not None:
                pause = min(pause, (next_look - self._db.clock()) / SECOND)
            await self._alarm.wait(max(pause, _SHORTEST_PAUSE_SECONDS))

    async def look(self) -> int | None:
        """Wake a run for each free place. Return when a line may next move, if that is known."""
        async with self._one_look_at_a_time:
            await self._places.store_changes()
            if time.monotonic() - self._swept_at >= _SWEEP_SECONDS:
                await self._db.retry_while_down(self._sweep)
            times = [
                await self._db.retry_while_down(partial(self._move_line, tool))
                for tool in (*self._limits, *self._no_longer_limited)
            ]
        return min(filter(None, times), default=None)

    async def _sweep(self) -> None:
        """Find the lines of tools that have no limit here, and delete rows that nothing needs."""
        async with self._db.read() as connection:
            with_a_line = await tool_lines.tools_with_a_line(connection)
            with_places = await tool_places.tools_with_places(connection)
        if with_a_line or with_places:
            async with self._db.write() as connection:
                await tool_lines.clear_ended(connection)
                await tool_places.clear_forgotten(connection)
        self._no_longer_limited = with_a_line - self._limits.keys()
        self._swept_at = time.monotonic()

    async def _move_line(self, tool: str) -> int | None:
        async with self._db.read() as connection:
            # A version that only other workers have may still limit a tool that has no limit here.
            except_pins = (
                () if tool in self._limits else await self._versions.pins_of_others(connection)
            )
            if not await tool_lines.has_waiting(connection, tool, self._agents, except_pins):
                return None
            room = await self._room(connection, tool)
        if not room.places:
            return room.grows_at
        async with self._db.transaction() as connection:
            await dialect_of(connection).lock_tool(connection, tool)
            room = await self._room(connection, tool)
            any_woken = await self._call_up(connection, tool, room.places, except_pins)
        if not any_woken:
            return room.grows_at
        self._wake_scheduler()
        return self._db.clock()

    async def _room(self, connection: AsyncConnection, tool: str) -> Room:
        """Count the places that are neither taken nor kept for a call that is on its way."""
        limit = self._limits.get(tool)
        if limit is None:
            return Room(_MOST_AT_ONCE, None)
        room = await tool_places.room(connection, limit, self._places.holder)
        kept = await tool_lines.kept(connection, tool)
        grows_at = min(filter(None, (room.grows_at, kept.until)), default=None)
        return Room(max(room.places - kept.places, 0), grows_at)

    async def _call_up(
        self, connection: AsyncConnection, tool: str, places: int, except_pins: Collection[str]
    ) -> bool:
        called = []
        for _ in range(min(places, _MOST_AT_ONCE)):
            after_tenant = self._served_last.get(tool, "")
            call = await tool_lines.call_up_next(
                connection, tool, self._agents, after_tenant, except_pins
            )
            if call is None:
                break
            self._served_last[tool] = call.tenant
            called.append(call)
        if called:
            await tool_lines.wake(connection, called)
        return bool(called)
