"""Purging the content of old runs, in batches small enough to go on beside live work."""

import asyncio
import time
from functools import partial

from runkeel.core.times import SECOND
from runkeel.store import dead_letters, tombstones
from runkeel.store.database import Database

_SHORTEST_IDLE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 60
# Resting this many times as long as a batch took leaves live work three quarters of the time.
_REST_FACTOR = 3


async def serve(db: Database, seconds: float) -> None:
    """Purge whatever is older than `seconds`, until cancelled."""
    while True:
        began = time.monotonic()
        purged = await db.retry_while_down(partial(purge, db, seconds))
        if purged:
            pause = _REST_FACTOR * (time.monotonic() - began)
        else:
            pause = max(seconds / 4, _SHORTEST_IDLE_SECONDS)
        await asyncio.sleep(min(pause, _LONGEST_PAUSE_SECONDS))


async def purge(db: Database, seconds: float) -> int:
    """Purge one batch of the runs that ended, and commands that were refused, over `seconds` ago.

    Return how many of them there were.
    """
    age = int(seconds * SECOND)
    async with db.transaction() as connection:
        runs = await tombstones.bury_older(connection, age)
        commands = await dead_letters.drop_older(connection, age, most=tombstones.BATCH)
    return runs + commands
