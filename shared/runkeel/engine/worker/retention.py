"""Purges the content of old runs, in batches small enough to go on beside live work."""

import asyncio
import time
from functools import partial

from sqlalchemy import delete, select, text

from runkeel.core.times import SECOND
from runkeel.store import tombstones
from runkeel.store.clock import NOW
from runkeel.store.database import Database
from runkeel.store.tables import dead_letters, runs

_LOOK_SECONDS = 60


async def serve(db: Database, seconds: float) -> None:
    while True:
        began = time.monotonic()
        if await db.retry_while_down(partial(purge, db, seconds)):
            # Live work has the database for at least three quarters of the time.
            await asyncio.sleep(min(3 * (time.monotonic() - began), _LOOK_SECONDS))
        else:
            await asyncio.sleep(min(max(seconds / 4, 0.1), _LOOK_SECONDS))


async def purge(db: Database, seconds: float) -> int:
    """One batch of the runs that ended, and commands that were refused, more than `seconds` ago."""
    cutoff = NOW - int(seconds * SECOND)
    # As text, so that the partial index is seen to fit.
    old = select(runs.c.id).where(text("finished_at IS NOT NULL AND NOT erased"))
    old = old.where(runs.c.finished_at < cutoff, runs.c.parent.is_(None))
    letters = select(dead_letters.c.id).where(dead_letters.c.at < cutoff).limit(tombstones.BATCH)
    async with db.transaction() as connection:
        batch = await connection.scalars(old.order_by(runs.c.finished_at).limit(tombstones.BATCH))
        # Two workers may choose the same runs. The second then finds nothing to remove.
        if roots := await tombstones.lock(connection, batch.all()):
            await tombstones.bury(connection, await tombstones.with_children(connection, roots))
        gone = await connection.execute(delete(dead_letters).where(dead_letters.c.id.in_(letters)))
    return len(roots) + gone.rowcount
