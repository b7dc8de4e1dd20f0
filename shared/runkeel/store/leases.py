"""Claiming particular runs, keeping them and giving them back. `queues` claims the rest.

A lease is three columns of a running run's row: its `owner`, its `epoch`, and in `wake_at` the time
when it lapses. A parameter called `lease` is a length in microseconds.
"""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Select, case, select, text, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import JOURNAL_VERSION
from runkeel.core.status import Status
from runkeel.store import suspicion
from runkeel.store.clock import NOW
from runkeel.store.dialects import among, one_of
from runkeel.store.moves import (
    CLAIM,
    GIVE_BACK,
    GIVEN_BACK,
    PRECEDENCE_AFTER_WAKE,
    TAKE_OVER,
    WAKE,
    has_status,
)
from runkeel.store.rows import ClaimedRun, fetch_all
from runkeel.store.tables import runs

# True of every running run. Saying so lets a query use the index of timers.
_HAS_TIMER = runs.c.wake_at.is_not(None)
IS_LEASED = has_status(Status.RUNNING) & _HAS_TIMER
# A journal in a newer format is left to a newer worker.
IS_READABLE = runs.c.version <= JOURNAL_VERSION

# As text, so that the partial index is seen to fit.
_CANCELLED = select(runs.c.id).where(text("cancelled AND finished_at IS NULL"))
_IS_OVERDUE = runs.c.deadline.is_not(None) & runs.c.finished_at.is_(None) & (runs.c.deadline <= NOW)
_HAS_LAPSED = (runs.c.status == TAKE_OVER.source) & (runs.c.wake_at <= NOW)
_IS_UNOWNED = IS_READABLE & ((runs.c.status == CLAIM.source) | _HAS_LAPSED)
# Closing these runs needs nothing of their agent, which may no longer be served anywhere.
CANCELLED_AND_UNOWNED = _CANCELLED.where(_IS_UNOWNED)
OVERDUE_AND_UNOWNED = select(runs.c.id).where(_IS_OVERDUE, _IS_UNOWNED)

# The suspicion on a run that is being claimed, whether from the queue or after a lapse.
_CRASHES = case((runs.c.status == TAKE_OVER.source, suspicion.AFTER_A_LAPSE), else_=runs.c.crashes)


async def wake(
    connection: AsyncConnection, which: ColumnElement[bool], *, skip_locked: bool = False
) -> None:
    """Queue the waiting runs that meet a condition.

    Only a caller that will come round again may skip the rows that others have locked.
    """
    waiting = (
        select(runs.c.id)
        .where(which, WAKE.guard)
        .order_by(runs.c.id)
        .with_for_update(skip_locked=skip_locked)
    )
    await connection.execute(
        update(runs)
        .where(runs.c.id.in_(waiting))
        .values(status=WAKE.target, wake_at=NOW, waiting_on=None, precedence=PRECEDENCE_AFTER_WAKE)
    )


async def take_over(
    connection: AsyncConnection, worker: str, lease: int, ids: Collection[int]
) -> list[ClaimedRun]:
    """Claim those of these runs whose lease has lapsed, and raise the suspicion on each."""
    lapsed = select(runs.c.id).where(
        among(connection, runs.c.id, ids), TAKE_OVER.guard, _HAS_TIMER, runs.c.wake_at <= NOW
    )
    return await _grant_leases(connection, lapsed, TAKE_OVER.target, worker, lease, _CRASHES)


async def take_to_close(
    connection: AsyncConnection, worker: str, lease: int, ids: Collection[int]
) -> list[ClaimedRun]:
    """Claim those of these runs that are cancelled or overdue and have no owner, of any agent."""
    chosen = select(runs.c.id).where(
        among(connection, runs.c.id, ids), runs.c.cancelled | _IS_OVERDUE, _IS_UNOWNED
    )
    return await _grant_leases(connection, chosen, CLAIM.target, worker, lease, _CRASHES)


async def take_to_expire(
    connection: AsyncConnection, worker: str, lease: int, ids: Collection[int]
) -> list[ClaimedRun]:
    """Wake and claim those of these runs that still wait for a time that has come.

    A run that waits has no unread signal. The caller gives a transaction, which keeps it so.
    """
    due = select(runs.c.id).where(
        among(connection, runs.c.id, ids), WAKE.guard, runs.c.wake_at <= NOW, IS_READABLE
    )
    locked = (await connection.scalars(due.with_for_update(skip_locked=True))).all()
    is_locked = among(connection, runs.c.id, locked)
    await wake(connection, is_locked)
    woken = select(runs.c.id).where(is_locked, CLAIM.guard)
    return await _grant_leases(connection, woken, CLAIM.target, worker, lease)


async def queue_all_of(connection: AsyncConnection, agents: Collection[str]) -> None:
    """Queue these agents' runs that wait or whose lease has lapsed, unless they are locked."""
    theirs = runs.c.agent.in_(list(agents)) & IS_READABLE
    await wake(connection, runs.c.waiting_on.is_not(None) & theirs, skip_locked=True)
    lapsed = select(runs.c.id).where(GIVE_BACK.guard, _HAS_TIMER, runs.c.wake_at <= NOW, theirs)
    await connection.execute(
        update(runs)
        .where(one_of(connection, runs.c.id, lapsed))
        .values(**GIVEN_BACK, crashes=_CRASHES)
    )


async def _grant_leases(
    connection: AsyncConnection,
    chosen: Select[Any],
    status: Status,
    worker: str,
    lease: int,
    crashes: ColumnElement[int] = runs.c.crashes,
) -> list[ClaimedRun]:
    """Make a worker the owner of the chosen runs, in a new epoch. Return them, oldest first."""
    statement = (
        update(runs)
        .where(one_of(connection, runs.c.id, chosen))
        .values(status=status, owner=worker, epoch=runs.c.epoch + 1, wake_at=NOW + lease)
        .values(alone=False, crashes=crashes)
        .returning(runs.c.id, runs.c.epoch, runs.c.position, runs.c.signals, runs.c.crashes)
        .returning(runs.c.tenant, runs.c.run_id, runs.c.agent, runs.c.pin, NOW.label("now"))
    )
    claimed = await fetch_all(connection, ClaimedRun, statement)
    return sorted(claimed, key=lambda run: run.id)


async def renew(
    connection: AsyncConnection, worker: str, lease: int, ids: Collection[int]
) -> dict[int, int]:
    """Extend a worker's leases, and return the epoch of each run whose lease was extended.

    A row that is locked is skipped, so that one stuck transaction cannot cost the other leases.
    """
    held = select(runs.c.id).where(
        among(connection, runs.c.id, ids), IS_LEASED, runs.c.owner == worker
    )
    renewed = await connection.execute(
        update(runs)
        .where(one_of(connection, runs.c.id, held))
        .values(wake_at=NOW + lease)
        .returning(runs.c.id, runs.c.epoch)
    )
    return {row.id: row.epoch for row in renewed}


async def epochs(connection: AsyncConnection, ids: Collection[int]) -> dict[int, int]:
    """Return the epoch of each of these runs, without waiting for any lock."""
    query = select(runs.c.id, runs.c.epoch).where(among(connection, runs.c.id, ids))
    return {row.id: row.epoch for row in await connection.execute(query)}


async def cancelled(connection: AsyncConnection, worker: str) -> set[int]:
    """Return the open runs that this worker claimed last, and that have been cancelled."""
    return set(await connection.scalars(_CANCELLED.where(runs.c.owner == worker)))


async def give_back(connection: AsyncConnection, worker: str) -> None:
    """Queue every run that a worker still holds, and fence off its appends to them."""
    await connection.execute(
        update(runs).where(GIVE_BACK.guard, _HAS_TIMER, runs.c.owner == worker).values(**GIVEN_BACK)
    )
