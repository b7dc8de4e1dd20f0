"""Saying which versions this worker serves, and telling whether any other worker serves one."""

import time

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.times import SECOND
from runkeel.engine.agents import ServedAgents
from runkeel.store import served_versions
from runkeel.store.database import Database
from runkeel.store.served_versions import ServedVersion

_RENEWALS_IN_A_GRACE = 4
_SHORTEST_RENEWAL_SECONDS = 0.5
# The scheduler reaches the database twice a second. A silence this long may have been everyone's.
_ABSENCE_SECONDS = 10
_FORGET_SECONDS = 600


class VersionRegistry:
    """One worker's view of the versions that the fleet serves.

    A version is *gone* once no worker has had it for the grace, which bridges a restart. Until
    then its runs are left to the workers that have it.
    """

    def __init__(self, db: Database, agents: ServedAgents, grace_seconds: float) -> None:
        self._db = db
        self._agents = agents
        self._grace_seconds = grace_seconds
        self._renew_seconds = max(grace_seconds / _RENEWALS_IN_A_GRACE, _SHORTEST_RENEWAL_SECONDS)
        # On the monotonic clock.
        self._renewed_at = self._forgot_at = float("-inf")
        self._present_at = self._present_since = time.monotonic()

    async def keep_up(self) -> None:
        """Note that the database has just answered, and renew this worker's versions if due."""
        now = time.monotonic()
        if now - self._present_at > _ABSENCE_SECONDS:
            self._present_since = now
        self._present_at = now
        if now - self._renewed_at >= self._renew_seconds:
            await self._renew()
            self._renewed_at = now
        if self._trusts_lapses and now - self._forgot_at >= _FORGET_SECONDS:
            # A worker that starts later then need not wait for a version that went long ago.
            async with self._db.write() as connection:
                await served_versions.forget_lapsed(connection, self._agents, self._own())
            self._forgot_at = now

    async def served(self, connection: AsyncConnection) -> list[ServedVersion]:
        """Return the versions that some worker serves, or may be about to serve again."""
        return await served_versions.read(connection, even_if_lapsed=not self._trusts_lapses)

    async def pins_of_others(self, connection: AsyncConnection) -> set[str]:
        """Return the pins of the runs that this worker has to leave to others."""
        return {version.pin for version in await self.served(connection)} - self._agents.pins

    @property
    def _trusts_lapses(self) -> bool:
        """Whatever kept this worker away may have kept all away, so the others get their grace."""
        now = time.monotonic()
        is_present = now - self._present_at <= _ABSENCE_SECONDS
        return is_present and now - self._present_since >= self._grace_seconds

    def _own(self) -> list[ServedVersion]:
        return [
            ServedVersion(agent.declared.name, version, agent.declared.share)
            for agent in self._agents.all_versions
            if (version := agent.declared.version)
        ]

    async def _renew(self) -> None:
        if own := self._own():
            # The grace counts from when the next renewal is missed. With none, nothing is kept.
            seconds = self._grace_seconds + self._renew_seconds if self._grace_seconds else 0
            async with self._db.transaction() as connection:
                await served_versions.renew(connection, own, int(seconds * SECOND))
