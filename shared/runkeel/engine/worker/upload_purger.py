"""Purging the uploads that no run used, once no command that names one can still be on its way."""

import asyncio
from collections.abc import Callable

from runkeel.core.times import SECOND
from runkeel.store import uploads
from runkeel.store.database import Database

# A request that is sent this long after its upload is sure to find it.
_USABLE_FOR = 24 * 3600 * SECOND
# The time in which a worker takes whatever commands the broker holds, as after an outage.
_CATCHING_UP = 3600 * SECOND
_PAUSE_SECONDS = 10
_LONGEST_GAP = 60 * SECOND  # Between two looks. After a longer one, the process had been paused.


class UploadPurger:
    """The task that purges uploads, but only after its worker has taken commands for an hour."""

    def __init__(self, db: Database, takes_commands: Callable[[], bool]) -> None:
        self._db = db
        self._takes_commands = takes_commands
        # On the database's clock.
        self._looked_at = self._working_since = db.clock()

    async def serve(self) -> None:
        """Purge until cancelled."""
        while True:
            await asyncio.sleep(_PAUSE_SECONDS)
            # An outage in the middle of a purge starts the hour again too.
            while await self._db.retry_while_down(self.look):
                pass

    async def look(self) -> bool:
        """Purge one batch if that is safe now, and return whether there was one."""
        now = self._db.clock()
        if not self._takes_commands() or now - self._looked_at > _LONGEST_GAP:
            self._working_since = now
        self._looked_at = now
        return now - self._working_since >= _CATCHING_UP and await purge(self._db)


async def purge(db: Database) -> bool:
    """Purge one batch of the uploads whose time is up, and return whether there was one."""
    async with db.transaction() as connection:
        return await uploads.purge_older(connection, _USABLE_FOR + _CATCHING_UP)
