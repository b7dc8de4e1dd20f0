"""Taking places under tools' limits, and storing what becomes of them."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.times import SECOND
from runkeel.core.tool_limits import ToolLimit
from runkeel.engine.lease import Lease, Lost
from runkeel.engine.place import Place
from runkeel.engine.worker.heartbeat import Heartbeat
from runkeel.store import leases, tool_lines, tool_places
from runkeel.store.database import Database
from runkeel.store.dialects import dialect_of


class Places:
    """A worker's places. `on_change` is called when there is something for `store_changes`."""

    def __init__(
        self,
        db: Database,
        heartbeat: Heartbeat,
        *,
        worker: str,
        lease_seconds: float,
        agents: Collection[str],
        on_change: Callable[[], None],
    ) -> None:
        self._db = db
        self._heartbeat = heartbeat
        self._worker = worker
        self._lease_seconds = lease_seconds
        self._agents = agents
        self._on_change = on_change
        self._changed: set[Place] = set()
        # Runs queue here for a tool's lock, and not in the database, where each holds a connection.
        self._one_at_a_time: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @property
    def holder(self) -> tool_places.Holder:
        """This worker, as the store has to know it at this moment."""
        lease = int(self._lease_seconds * SECOND)
        return tool_places.Holder(self._worker, lease, self._heartbeat.trusts_lapses)

    async def take(self, lease: Lease, limit: ToolLimit, calls: list[str]) -> dict[str, Place]:
        """Return a place for each of a run's calls that may begin, and put the others in line."""
        if await self._db.retry_while_down(partial(self._join_if_new, lease, limit.tool, calls)):
            return {}
        wanted = {call: Place(limit, self._note_change) for call in calls}
        try:
            admitted = await self._db.retry_while_down(partial(self._take, lease, limit, wanted))
        except BaseException:
            # A commit may have landed with no answer, and a worker never sees its own places lapse.
            for place in wanted.values():
                place.release_if_unused()
            raise
        self._heartbeat.places.update(admitted.values())
        return admitted

    async def take_again(self, lease: Lease, call: str, place: Place) -> bool:
        """Renew a place that may have lapsed before it was used. Return whether there was room."""
        take = partial(self._take, lease, place.limit, {call: place}, had_turn=True)
        return bool(await self._db.retry_while_down(take))

    async def store_changes(self) -> None:
        """Store that attempts have started or ended. Until then their places count in full."""
        if self._changed:
            changed, self._changed = self._changed, set()
            try:
                await self._db.retry_while_down(partial(self._store, changed))
            except BaseException:
                self._changed |= changed  # A worker that is stopping tries once more.
                raise

    def _note_change(self, place: Place) -> None:
        if place.has_ended:
            self._heartbeat.places.discard(place)
        self._changed.add(place)
        self._on_change()

    async def _join_if_new(self, lease: Lease, tool: str, calls: list[str]) -> bool:
        """Put newcomers in a line that is already there, and return whether they were.

        This needs no lock, so a batch that arrives does not hold up the calls whose turn it is.
        """
        async with self._db.write() as connection:
            if not await tool_lines.has_waiting(connection, tool, self._agents):
                return False
            if await tool_lines.called_up(connection, tool, lease.row) & set(calls):
                return False
            await tool_lines.join(connection, tool, lease.row, calls)
        return True

    async def _take(
        self, lease: Lease, limit: ToolLimit, wanted: Mapping[str, Place], *, had_turn: bool = False
    ) -> dict[str, Place]:
        tool = limit.tool
        async with self._one_at_a_time[tool], self._db.transaction() as connection:
            await dialect_of(connection).lock_tool(connection, tool)
            holder = self.holder
            # These very places are there already if the answer to a commit was lost.
            await tool_places.clear(connection, limit, holder, [one.id for one in wanted.values()])
            room = (await tool_places.room(connection, limit, holder)).places
            if had_turn or not room:
                chosen = list(wanted)[:room]
            else:
                chosen = await self._in_turn(connection, tool, lease.row, list(wanted), room)
            admitted = {call: wanted[call] for call in chosen}
            if others := [call for call in wanted if call not in admitted]:
                await tool_lines.join(connection, tool, lease.row, others)
            if admitted:
                await tool_lines.leave(connection, lease.row, chosen)
            # An earlier owner must not take the call out of a line that the new one waits in. This
            # is checked after the change, because a later owner then has to wait for our commit.
            if await leases.epochs(connection, [lease.row]) != {lease.row: lease.epoch}:
                raise Lost
            if not admitted:
                return {}
            # Reckoned as late as can be. A long wait for the lock must not make a new place stale.
            good_until = time.monotonic() + self._lease_seconds
            await tool_places.add(connection, tool, holder, [one.id for one in admitted.values()])
        for place in admitted.values():
            place.good_until = good_until
        return admitted

    async def _in_turn(
        self, connection: AsyncConnection, tool: str, run: int, calls: list[str], room: int
    ) -> list[str]:
        """Return the calls that get a free place. A newcomer does not overtake the line."""
        turns = len(await tool_lines.called_up(connection, tool, run) & set(calls))
        if turns < len(calls) and not await tool_lines.has_waiting(connection, tool, self._agents):
            kept = await tool_lines.kept(connection, tool, except_for=run)
            turns = max(turns, room - kept.places)
        return calls[: min(turns, room)]

    async def _store(self, changed: Collection[Place]) -> None:
        needless: list[str] = []
        started: dict[tuple[str, bool], list[str]] = defaultdict(list)
        for place in changed:
            if place.was_used and place.limit.rate:
                started[place.limit.tool, place.has_ended].append(place.id)
            else:
                needless.append(place.id)
        async with self._db.write() as connection:
            if needless:
                await tool_places.remove(connection, needless)
            for (tool, ended), ids in started.items():
                await tool_places.record_starts(connection, tool, self.holder, ids, ended=ended)
