"""Attempts that timed out while their thread went on, and that may yet have their effect.

The worker that has the thread keeps renewing the row. If that worker dies the thread dies with it,
and the row lapses.
"""

from typing import NamedTuple

from sqlalchemy import delete, exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
from runkeel.store.tables import stray_attempts

_columns = stray_attempts.c


class StrayAttempt(NamedTuple):
    """The name of one attempt at one call."""

    run: int
    call: str
    attempt: int


async def keep_alive(connection: AsyncConnection, stray: StrayAttempt, lease: int) -> None:
    """Record that an attempt is still running, which is believed for `lease` microseconds."""
    await connection.execute(
        upsert(connection, stray_attempts)
        .values(**stray._asdict(), alive_until=NOW + lease)
        .on_conflict_do_update(index_elements=stray._fields, set_={"alive_until": NOW + lease})
    )


async def forget(connection: AsyncConnection, stray: StrayAttempt) -> None:
    """Remove an attempt that has ended, and any that dead workers left behind."""
    this_one = (
        (_columns.run == stray.run)
        & (_columns.call == stray.call)
        & (_columns.attempt == stray.attempt)
    )
    await connection.execute(delete(stray_attempts).where(this_one | (_columns.alive_until < NOW)))


async def any_running(connection: AsyncConnection, run: int, call: str) -> bool:
    running = exists().where(
        _columns.run == run, _columns.call == call, _columns.alive_until >= NOW
    )
    return bool(await connection.scalar(select(running)))
