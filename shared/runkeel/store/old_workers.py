"""Finding out whether a worker of runkeel 0.1.0 still runs, before the migration that stops it.

Such a worker keeps no record of itself, and its connections look like a client's. So this goes
by what only a worker does: it clears expired rows, and it renews leases. Both show in the tables,
so they are seen on either database, through a pooler, and with no special rights.

A worker that is paused or cut off does neither. Migration 0002 stops that one when it returns.
"""

import asyncio
import math
import time
import uuid

from sqlalchemy import column, delete, func, insert, select, table

from runkeel.core.times import SECOND
from runkeel.store.clock import NOW
from runkeel.store.database import Database

# A worker looks for expired rows every half second, whether it is idle, busy or draining.
_PROBE_SECONDS = 3
_LONGEST_WAIT_FOR_LEASES_SECONDS = 60
_POLL_SECONDS = 0.1

# The tables as 0.1.0 has them. `store.tables` describes the newest schema.
_agents = table("runkeel_agents", column("name"))
_runs = table(
    "runkeel_runs",
    column("id"),
    column("tenant"),
    column("run_id"),
    column("agent"),
    column("request_hash"),
    column("version"),
    column("status"),
    column("wake_at"),
    column("created_at"),
)


async def sign_of_life(db: Database) -> str | None:
    """Return, for a message, what shows that a 0.1.0 worker runs, or `None` if nothing does.

    It takes a few seconds to see that none runs, and as long as their leases last if they were
    killed.
    """
    async with db.read() as connection:
        if await connection.scalar(select(_agents.c.name).limit(1)) is None:
            return None  # No worker has ever started.
    if await _probe_is_cleared(db):
        return "a worker of runkeel 0.1.0 is still running"
    return await _wait_for_leases_to_lapse(db)


async def _probe_is_cleared(db: Database) -> bool:
    """Store a row that any worker would delete at once, and return whether one did.

    The row is an expired `cancel` for a run that never arrived. No listing shows such a row, and
    deleting it sends no event. If this process dies, the next worker deletes it.
    """
    run_id = f"probe-{uuid.uuid4().hex}"
    probe = (_runs.c.run_id == run_id) & (_runs.c.tenant == "")
    async with db.write() as connection:
        await connection.execute(
            insert(_runs).values(
                tenant="",
                run_id=run_id,
                agent="",
                request_hash="",
                version=0,
                status="expected",
                wake_at=0,
                created_at=NOW,
            )
        )
    deadline = time.monotonic() + _PROBE_SECONDS
    while time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
        async with db.read() as connection:
            if await connection.scalar(select(_runs.c.id).where(probe)) is None:
                return True
    async with db.write() as connection:
        deleted = await connection.execute(delete(_runs).where(probe))
    return deleted.rowcount == 0


async def _wait_for_leases_to_lapse(db: Database) -> str | None:
    """Return `None` once no lease is live, or else why they will not lapse soon.

    A tool that blocks a worker's event loop keeps it from clearing the probe, but its leases are
    renewed from a thread of their own. A killed worker's leases just run out.
    """
    live_leases = select(func.max(_runs.c.wake_at), NOW).where(
        _runs.c.status == "running", _runs.c.wake_at > NOW
    )
    first_seen_end = None
    while True:
        async with db.read() as connection:
            last_end, now = (await connection.execute(live_leases)).one()
        if last_end is None:
            return None
        if first_seen_end is None:
            first_seen_end = last_end
        if last_end > first_seen_end:
            return "a worker of runkeel 0.1.0 is still renewing its leases"
        seconds_left = math.ceil((last_end - now) / SECOND)
        if seconds_left > _LONGEST_WAIT_FOR_LEASES_SECONDS:
            return (
                "a worker of runkeel 0.1.0 may still be running, as it holds a lease for another "
                f"{seconds_left} seconds (if it was killed, wait that long)"
            )
        await asyncio.sleep(_POLL_SECONDS)
