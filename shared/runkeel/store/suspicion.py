"""How far a run is suspected of killing its workers.

A lease that lapses proves nothing: the worker may be paused, cut off or killed from outside, and if
it did crash, any of its runs may be the cause. So a lapse only makes a run a *suspect*. A suspect
runs its tools and hooks on *trial*, which its row shows as `alone`, and only a worker that vanishes
during a trial is counted as a crash of that run. Any progress clears the run.
"""

from enum import IntEnum

from sqlalchemy import BigInteger, ColumnElement, case, literal, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.clock import NOW
from runkeel.store.tables import runs


class Suspicion(IntEnum):
    """What has happened to a run's workers since its last progress. Its `crashes` holds this."""

    NONE = 0
    ONE_LAPSE = 1
    TWO_LAPSES = 2
    MANY_LAPSES = 3  # However many more there are, only a trial leads further.
    ONE_CRASH = 4
    TWO_CRASHES = 5
    PROVEN = 6


CRASHES_TO_PROVE = Suspicion.PROVEN - Suspicion.MANY_LAPSES

_suspicion = runs.c.crashes
_CRASHES_SO_FAR = case(
    (_suspicion > Suspicion.MANY_LAPSES, _suspicion - Suspicion.MANY_LAPSES), else_=0
)

# The suspicion on a run, once the lapse of its present lease is taken into account.
AFTER_A_LAPSE = case(
    (_suspicion >= Suspicion.PROVEN, _suspicion),
    (runs.c.alone, _CRASHES_SO_FAR + Suspicion.ONE_CRASH),
    (_suspicion < Suspicion.MANY_LAPSES, _suspicion + 1),
    else_=_suspicion,
)


def is_ripe_for_takeover(lease: int) -> ColumnElement[bool]:
    """Return the condition that a run whose lease has lapsed need not be left any longer.

    One that was on trial is left for one more lease for each crash. Its worker may yet come back,
    and if not, the runs that died with it get on before it can kill again.
    """
    delay = (_CRASHES_SO_FAR + 1) * literal(lease, BigInteger)
    return ~runs.c.alone | runs.c.cancelled | (runs.c.wake_at + delay <= NOW)


async def set_on_trial(connection: AsyncConnection, run: int, epoch: int, on_trial: bool) -> bool:
    """Record whether a lapse would count as the run's crash. Return False if it was taken over."""
    changed = await connection.execute(
        update(runs).where(runs.c.id == run, runs.c.epoch == epoch).values(alone=on_trial)
    )
    return changed.rowcount == 1


async def withdraw(connection: AsyncConnection, run: int) -> None:
    """Forget a run's crashes, because a worker has outlived a trial that was taken for one."""
    await connection.execute(
        update(runs)
        .where(runs.c.id == run, _suspicion > Suspicion.MANY_LAPSES)
        .values(crashes=Suspicion.MANY_LAPSES)
    )
