"""What a worker puts right after it was cut off from the database, so that no run is blamed.

A lapsed lease is counted against its run, since the run may have killed its owner. An owner that
comes back is the proof that it did not.
"""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.dialects import among, one_of
from runkeel.store.leases import IS_LEASED
from runkeel.store.moves import GIVE_BACK, GIVEN_BACK
from runkeel.store.tables import runs


class Owned(NamedTuple):
    """A run that the database says a worker owns, and how far the run has come."""

    row: int
    epoch: int
    position: int


async def acquit(connection: AsyncConnection, ids: Collection[int]) -> set[int]:
    """Take one crash off each of these runs. Return those whose row was locked, and is as it was.

    It waits for no lock, because the heartbeat calls it.
    """
    blamed = select(runs.c.id).where(among(connection, runs.c.id, ids), runs.c.crashes > 0)
    to_acquit = set(await connection.scalars(blamed))
    acquitted = await connection.scalars(
        update(runs)
        .where(one_of(connection, runs.c.id, blamed))
        .values(crashes=runs.c.crashes - 1)
        .returning(runs.c.id)
    )
    return to_acquit - set(acquitted)


async def owned_by(connection: AsyncConnection, worker: str) -> set[Owned]:
    """Return the runs whose lease is this worker's, whether or not the worker knows of them."""
    query = select(runs.c.id, runs.c.epoch, runs.c.position).where(
        IS_LEASED, runs.c.owner == worker
    )
    return {Owned(*row) for row in await connection.execute(query)}


async def give_back(connection: AsyncConnection, run: Owned) -> None:
    """Queue a run with no crash counted, unless it has moved on or is locked."""
    unchanged = select(runs.c.id).where(
        runs.c.id == run.row,
        runs.c.epoch == run.epoch,
        runs.c.position == run.position,
        GIVE_BACK.guard,
    )
    await connection.execute(
        update(runs).where(one_of(connection, runs.c.id, unchanged)).values(**GIVEN_BACK)
    )
