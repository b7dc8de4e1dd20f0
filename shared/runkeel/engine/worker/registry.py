"""Saying which agents this worker still serves, and noticing those that no worker does."""

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.times import SECOND
from runkeel.store import agents, leases
from runkeel.store.database import Database

_REFRESH_EVERY = 600 * SECOND
# After the whole fleet was away every registration is old. This is the others' time to come back.
_WATCH_FIRST = 3600 * SECOND


class AgentRegistry:
    """One worker's view of the agents that the fleet serves.

    An agent is *retired* when no worker has had it for `agents.RETIRED_AFTER`. Its requests are
    then rejected and its open runs are ended. A worker that starts with it brings it back.
    """

    def __init__(self, db: Database, served: frozenset[str]) -> None:
        self._db = db
        self._served = served
        self.retired: frozenset[str] = frozenset()  # As of the last look.
        # On the database's clock.
        self._refreshed_at: int | None = None
        self._watching_since = db.clock()
        self._last_outage = db.failed_at

    @property
    def is_due(self) -> bool:
        """Whether it is time to `refresh`."""
        refreshed_at = self._refreshed_at
        return refreshed_at is None or self._db.clock() - refreshed_at >= _REFRESH_EVERY

    @property
    def _was_away(self) -> bool:
        """Whether this worker has just started, or has met an outage since it last refreshed."""
        return self._refreshed_at is None or self._last_outage != self._db.failed_at

    async def refresh(self) -> None:
        """Renew this worker's agents, and queue the runs of retired ones, so that they end."""
        now = self._db.clock()
        if self._was_away:
            self._watching_since, self._last_outage = now, self._db.failed_at
        async with self._db.transaction() as connection:
            await agents.renew(connection, self._served)
        async with self._db.transaction() as connection:
            if retired := await self.read_retired(connection):
                await leases.queue_all_of(connection, retired)
        self._refreshed_at = now

    async def read_retired(self, connection: AsyncConnection) -> frozenset[str]:
        """Return the agents that are retired now. A worker that was away itself knows of none."""
        if self._was_away or self._db.clock() - self._watching_since < _WATCH_FIRST:
            self.retired = frozenset()
        else:
            self.retired = await agents.long_unserved(connection) - self._served
        return self.retired
