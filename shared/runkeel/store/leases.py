"""Claiming runs, keeping them and giving them back."""

import zlib
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Row,
    Select,
    case,
    func,
    literal_column,
    select,
    text,
    union_all,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import JOURNAL_VERSION
from runkeel.store.bulk import one_of
from runkeel.store.clock import NOW
from runkeel.store.database import among, is_sqlite
from runkeel.store.tables import runs

# After this many crashes with no progress a run goes on alone, and only crashes there count.
SUSPECT_AFTER = 2
GIVE_UP_AFTER = 4
TIMER_BATCH = 500

Rows = Sequence[Row[Any]]


def has_status(status: str) -> ColumnElement[bool]:
    """As a literal: a prepared statement cannot use a partial index through a parameter."""
    return runs.c.status == literal_column(f"'{status}'")


_RUNNING = has_status("running") & runs.c.wake_at.is_not(None)

_CANCELLED = select(runs.c.id).where(text("cancelled AND finished_at IS NULL"))
# Closing a cancelled run needs nothing of its agent, which may no longer be served anywhere.
_TO_CLOSE = _CANCELLED.where(
    runs.c.version <= JOURNAL_VERSION,
    (runs.c.status == "queued") | ((runs.c.status == "running") & (runs.c.wake_at <= NOW)),
)

# One index probe for each tenant and agent that has queued runs, however many those are.
_LANES = text("""
WITH RECURSIVE heads(id) AS (
    SELECT (SELECT id FROM runkeel_runs WHERE status = 'queued' ORDER BY tenant, agent, id LIMIT 1)
    UNION ALL
    SELECT coalesce(
        (SELECT n.id FROM runkeel_runs n
         WHERE n.status = 'queued' AND n.tenant = r.tenant AND n.agent > r.agent
         ORDER BY n.tenant, n.agent, n.id LIMIT 1),
        (SELECT n.id FROM runkeel_runs n WHERE n.status = 'queued' AND n.tenant > r.tenant
         ORDER BY n.tenant, n.agent, n.id LIMIT 1))
    FROM heads JOIN runkeel_runs r ON r.id = heads.id
)
SELECT r.tenant, r.agent, r.id FROM heads JOIN runkeel_runs r ON r.id = heads.id
""")


async def lanes(connection: AsyncConnection) -> Rows:
    return (await connection.execute(_LANES)).all()


def due_query(agents: Collection[str]) -> Any:
    """Timers that have run out: of waiting runs, of leases, and of kept cancels.

    Cancelled runs of other agents come with them, as `cancelled`.
    """

    def part(status: str, *more: ColumnElement[bool]) -> Select[Any]:
        due = select(runs.c.id, runs.c.status).where(
            has_status(status), runs.c.wake_at <= NOW, *more
        )
        return select(due.order_by(runs.c.wake_at).limit(TIMER_BATCH).subquery())

    ours = runs.c.agent.in_(list(agents)) & (runs.c.version <= JOURNAL_VERSION)
    others = _TO_CLOSE.add_columns(literal_column("'cancelled'")).where(~ours)
    return union_all(part("waiting"), part("running", ours), part("expected"), others)


async def wake(
    connection: AsyncConnection, which: ColumnElement[bool], *, skip_locked: bool = False
) -> None:
    """Only a caller that will come round again may skip a locked row."""
    waiting = select(runs.c.id).where(which, has_status("waiting")).order_by(runs.c.id)
    waiting = waiting.with_for_update(skip_locked=skip_locked)
    await connection.execute(
        update(runs)
        .where(runs.c.id.in_(waiting))
        .values(status="queued", wake_at=NOW, waiting_on=None)
    )


async def claim(
    connection: AsyncConnection, worker: str, lease: int, tenant: str, agent: str, count: int
) -> Rows:
    oldest = (
        select(runs.c.id)
        .where(has_status("queued"), runs.c.tenant == tenant, runs.c.agent == agent)
        .where(runs.c.version <= JOURNAL_VERSION)
        .order_by(runs.c.tenant, runs.c.agent, runs.c.id)
    )
    return await _own(connection, oldest.limit(count), worker, lease)


async def take_over(connection: AsyncConnection, worker: str, lease: int, ids: list[int]) -> Rows:
    lapsed = select(runs.c.id).where(
        among(connection, runs.c.id, ids), _RUNNING, runs.c.wake_at <= NOW
    )
    counts = (runs.c.crashes < SUSPECT_AFTER) | runs.c.alone
    crashes = runs.c.crashes + case((counts, 1), else_=0)
    return await _own(connection, lapsed, worker, lease, crashes=crashes)


async def take_to_close(
    connection: AsyncConnection, worker: str, lease: int, ids: list[int]
) -> Rows:
    return await _own(connection, _TO_CLOSE.where(among(connection, runs.c.id, ids)), worker, lease)


async def _own(
    connection: AsyncConnection, chosen: Select[Any], worker: str, lease: int, **more: Any
) -> Rows:
    result = await connection.execute(
        update(runs)
        .where(one_of(connection, runs.c.id, chosen))
        .values(status="running", owner=worker, epoch=runs.c.epoch + 1, wake_at=NOW + lease)
        .values(alone=False, **more)
        .returning(runs.c.id, runs.c.epoch, runs.c.position, runs.c.signals, runs.c.crashes)
        .returning(runs.c.tenant, runs.c.run_id, NOW.label("now"))
    )
    return sorted(result, key=lambda row: row.id)


async def room_for(connection: AsyncConnection, tenant: str, limit: int) -> int:
    """How many more of a tenant's runs may execute. It stays true until the transaction ends."""
    if not is_sqlite(connection):
        lock = func.pg_advisory_xact_lock(0x726B656C, zlib.crc32(tenant.encode()) >> 1)
        await connection.execute(select(lock))
    running = select(func.count()).where(_RUNNING, runs.c.tenant == tenant)
    return max(limit - (await connection.execute(running)).scalar_one(), 0)


async def renew(connection: AsyncConnection, worker: str, lease: int, ids: list[int]) -> Rows:
    """Skips a row that is locked, so that one stuck transaction cannot cost the other leases."""
    held = select(runs.c.id).where(
        among(connection, runs.c.id, ids), _RUNNING, runs.c.owner == worker
    )
    renewal = update(runs).where(one_of(connection, runs.c.id, held)).values(wake_at=NOW + lease)
    return (await connection.execute(renewal.returning(runs.c.id, runs.c.epoch))).all()


async def epochs(connection: AsyncConnection, ids: list[int]) -> dict[int, int]:
    query = select(runs.c.id, runs.c.epoch).where(among(connection, runs.c.id, ids))
    return {row.id: row.epoch for row in await connection.execute(query)}


async def cancelled(connection: AsyncConnection, worker: str) -> set[int]:
    return set(await connection.scalars(_CANCELLED.where(runs.c.owner == worker)))


async def mark_alone(connection: AsyncConnection, run: int, epoch: int) -> None:
    await connection.execute(
        update(runs).where(runs.c.id == run, runs.c.epoch == epoch).values(alone=True)
    )


async def give_back(connection: AsyncConnection, worker: str) -> None:
    await connection.execute(
        update(runs)
        .where(_RUNNING, runs.c.owner == worker)
        .values(status="queued", wake_at=NOW, epoch=runs.c.epoch + 1)
    )
