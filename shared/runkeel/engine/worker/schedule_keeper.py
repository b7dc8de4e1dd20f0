"""Bringing the database's schedules into line with a module's, while several versions of it run.

Nothing tells a worker whether its code is newer than another's, so the order of arrival does:

- A schedule set that the database has never seen is a deploy. It is put in force at once.
- One that was in force before is an old worker's. It changes nothing, however often that restarts.
- If the set in force then has no worker for `GIVE_WAY_AFTER`, the deploy was rolled back, and the
  old worker's set is put in force again.

All of this holds for each agent by itself, so a worker leaves other agents' schedules alone.
"""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import replace

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.schedules import ScheduleDefinition, ScheduleKey
from runkeel.core.times import SECOND
from runkeel.definitions.schedule_set import ScheduleSet
from runkeel.engine.context import WorkerContext
from runkeel.logs import log
from runkeel.store import schedule_sets, schedules
from runkeel.store.clock import read_now
from runkeel.store.schedule_sets import SetRow
from runkeel.store.schedules import Change, Record, ScheduleRow

GIVE_WAY_AFTER = 300 * SECOND
_REFRESH_EVERY = 30 * SECOND
# After a longer gap the database or the whole fleet may have been away, and not one set's workers.
_LONGEST_GAP = 120 * SECOND
# Ticks and commands wait for the rows that a transaction has changed.
_CHANGES_IN_A_TRANSACTION = 100


class ScheduleKeeper:
    """The task that says that this worker's set is in use, and applies it while it is in force."""

    def __init__(self, worker: WorkerContext, own: ScheduleSet) -> None:
        self._worker = worker
        self._db = worker.db
        self._digest = own.digest
        self._declared = {definition.key: definition for definition in own.definitions}
        self._fingerprints = {key: each.fingerprint() for key, each in self._declared.items()}
        self._agents = frozenset(worker.agents)
        self._lock = asyncio.Lock()

        self._is_applied = False  # Whether the database has all of this worker's schedules.
        self._warned_of: set[ScheduleKey] = set()
        self._cleared: frozenset[str] = frozenset()  # Retired agents whose schedules are gone.
        # On the database's clock.
        self._refreshed_at = 0
        self._watching_since = 0

    async def serve(self) -> None:
        """Refresh until cancelled."""
        while True:
            await asyncio.sleep(_REFRESH_EVERY / SECOND / 2)
            await self.refresh_if_due()

    async def refresh_if_due(self) -> None:
        async with self._lock:
            if self._db.clock() - self._refreshed_at >= _REFRESH_EVERY:
                await self._db.retry_while_down(self._refresh)

    async def _refresh(self) -> None:
        async with self._db.write() as connection:
            is_in_force = await schedule_sets.renew(connection, self._agents, self._digest)
        now = self._db.clock()
        if now - self._refreshed_at > _LONGEST_GAP:
            self._watching_since = now
        if not (self._is_applied and all(map(is_in_force.get, self._agents))):
            self._is_applied = False
            await self._apply()
        if self._worker.registry.retired != self._cleared:
            await self._clear_retired()
        self._refreshed_at = now

    async def _apply(self) -> None:
        """Put this worker's set in force where it may be, and make the changes that follow."""
        async with self._db.transaction() as connection:
            await self._claim_agents(connection)
            stored = await schedules.of_agents(connection, self._agents)
        fingerprints = {row.key: row.fingerprint for row in stored}
        differing = sorted(
            key
            for key in {*fingerprints, *self._fingerprints}
            if fingerprints.get(key) != self._fingerprints.get(key)
        )
        held_back = []
        for start in range(0, len(differing), _CHANGES_IN_A_TRANSACTION):
            async with self._db.transaction() as connection:
                keys = differing[start : start + _CHANGES_IN_A_TRANSACTION]
                held_back += await self._change(connection, keys)
        self._warn_of(held_back)
        self._is_applied = not held_back

    async def _claim_agents(self, connection: AsyncConnection) -> None:
        await schedule_sets.lock_agents(connection, self._agents)
        known = await schedule_sets.renew(connection, self._agents, self._digest)
        in_force = await schedule_sets.in_force(connection)
        now = await read_now(connection)
        claimed = [
            agent
            for agent in self._agents
            if agent not in known or (not known[agent] and self._is_gone(in_force.get(agent), now))
        ]
        if claimed:
            await schedule_sets.put_in_force(connection, claimed, self._digest)

    def _is_gone(self, other: SetRow | None, now: int) -> bool:
        """Return whether a set has had no worker for a long time, in which this one was at work."""
        return other is None or now - max(other.seen_at, self._watching_since) >= GIVE_WAY_AFTER

    async def _change(
        self, connection: AsyncConnection, keys: Collection[ScheduleKey]
    ) -> list[ScheduleKey]:
        """Make these schedules as this worker declares them. Return those that it may not."""
        await schedule_sets.lock_agents(connection, self._agents)
        in_force = await schedule_sets.in_force(connection)
        now = await read_now(connection)
        held_back = []
        for key in keys:
            definition, row = self._declared.get(key), await schedules.lock(connection, key)
            if row and row.fingerprint == self._fingerprints.get(key):
                continue  # Another worker with this set has just done it.
            if not self._may_change(definition, row, in_force, now):
                held_back.append(key)
            elif definition is None:
                assert row is not None
                await _remove(connection, row, now)
            elif not await _put(connection, definition, row, now, self._wanted_since(now)):
                held_back.append(key)
        return held_back

    def _may_change(
        self,
        definition: ScheduleDefinition | None,
        row: ScheduleRow | None,
        in_force: Mapping[str, SetRow],
        now: int,
    ) -> bool:
        def decides_for(agent: str) -> bool:
            ruling = in_force.get(agent)
            return agent in self._agents and ruling is not None and ruling.digest == self._digest

        if definition and not decides_for(definition.agent):
            return False
        if row is None or row.is_removed or decides_for(row.agent):
            return True
        # The name is in use for another agent: in another fleet, or before that agent was renamed.
        return definition is not None and self._is_gone(in_force.get(row.agent), now)

    def _wanted_since(self, now: int) -> int:
        """Return the time from which a new schedule ticks. Waiting for its turn loses it none."""
        return max(self._watching_since, now - GIVE_WAY_AFTER - _REFRESH_EVERY)

    def _warn_of(self, held_back: Collection[ScheduleKey]) -> None:
        if new := sorted(set(held_back) - self._warned_of):
            log.warning(
                "other workers declare these schedules differently, and theirs hold until they "
                "have all been gone for five minutes",
                count=len(new),
                schedules=[f"{key.tenant}/{key.name}" for key in new[:10]],
            )
        self._warned_of = set(held_back)

    async def _clear_retired(self) -> None:
        """Remove the schedules of agents that no worker serves any more."""
        async with self._db.transaction() as connection:
            locked = self._worker.registry.retired
            await schedule_sets.lock_agents(connection, locked)
            retired = locked & await self._worker.registry.read_retired(connection)
            await schedule_sets.forget(connection, retired)
            now = await read_now(connection)
            for listed in await schedules.of_agents(connection, retired):
                row = await schedules.lock(connection, listed.key)
                if row and row.agent in retired:
                    await _remove(connection, row, now)
        self._cleared = retired


async def _put(
    connection: AsyncConnection,
    definition: ScheduleDefinition,
    old: ScheduleRow | None,
    now: int,
    since: int,
) -> bool:
    """Add or change a schedule. Return False if another fleet has just taken its name."""
    blank = ScheduleRow(
        tenant=definition.tenant,
        name=definition.name,
        agent=definition.agent,
        definition=None,
        fingerprint=None,
        next_at=None,
    )
    before = old or blank
    row = replace(
        before,
        agent=definition.agent,
        definition=schedules.stored_form(definition),
        fingerprint=definition.fingerprint(),
        next_at=_next_tick(definition, before, since),
    )
    if old:
        await schedules.save(connection, row)
    elif not await schedules.create(connection, row):
        return False
    await _record(connection, row, "added" if before.is_removed else "changed", now)
    return True


def _next_tick(definition: ScheduleDefinition, before: ScheduleRow, since: int) -> int | None:
    """Return a new definition's first tick, which is later than every tick of the old one."""
    if before.paused:
        return None
    if before.next_at is not None:
        if before.read_definition().timing == definition.timing:
            return before.next_at
        # A deploy that follows downtime must not hide that ticks were missed.
        since = min(since, before.next_at - 1)
    return definition.timing.first_after(max(since, before.last_tick or since))


async def _remove(connection: AsyncConnection, row: ScheduleRow, now: int) -> None:
    """Stop a schedule. Its row stays, with its pause and its last run, in case it comes back."""
    removed = replace(row, definition=None, fingerprint=None, next_at=None, last_outcome=None)
    await schedules.save(connection, removed)
    await _record(connection, row, "removed", now)


async def _record(connection: AsyncConnection, row: ScheduleRow, change: Change, now: int) -> None:
    await schedules.record(
        connection, Record(tenant=row.tenant, name=row.name, kind=change, at=now)
    )
