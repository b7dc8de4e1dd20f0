"""What others have to tell a run. Only its owner turns a signal into journal entries.

Each signal raises a counter on the run's row. An append can require that counter to be unchanged,
so a run cannot begin to wait, or end, with a signal unread.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, case, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.children import PARENT_ENDED
from runkeel.core.entries import Entry, RunStopping, decode_page, encode_page, page_version
from runkeel.core.status import OPEN
from runkeel.store.clock import NOW
from runkeel.store.moves import PRECEDENCE_AFTER_WAKE, WAKE
from runkeel.store.runs import named, open_below, version_at_least
from runkeel.store.tables import runs, signals
from runkeel.store.writes import NewRun


class Signal(NamedTuple):
    """One signal to a run. They are numbered from 1, in the order in which they were sent."""

    number: int
    entries: list[Entry]


async def send(connection: AsyncConnection, run: int, *entries: Entry) -> int | None:
    """Signal a run, and queue it if it waits. Return its row, or None if it has finished."""
    return await _send(connection, runs.c.id == run, entries)


async def send_by_name(
    connection: AsyncConnection, tenant: str, run_id: str, *entries: Entry
) -> int | None:
    """Do as `send` does, for a caller that knows only the run's name."""
    return await _send(connection, named(tenant, run_id), entries)


async def cancel(connection: AsyncConnection, run: int, stop: RunStopping) -> list[int]:
    """Tell a run and all that is open below it to stop, and return their rows.

    The children are told at once, or one could start an effect while its parent waits for a slot.
    """
    await send(connection, run, stop)
    told = [run]
    # A child may have started one of its own just before it was told.
    while untold := [child for child in await open_below(connection, run) if child not in told]:
        for child in untold:
            await send(connection, child, PARENT_ENDED)
        told += untold
    return told


async def stop_if_parent_is_cancelled(connection: AsyncConnection, child: NewRun) -> None:
    """Do for a new child what `cancel` would have done. The caller has locked its parent's row."""
    is_cancelled = select(runs.c.cancelled).where(runs.c.id == child.parent)
    if await connection.scalar(is_cancelled):
        await send_by_name(connection, child.tenant, child.run_id, PARENT_ENDED)


async def _send(
    connection: AsyncConnection, which: ColumnElement[bool], entries: Sequence[Entry]
) -> int | None:
    cancels = any(isinstance(entry, RunStopping) for entry in entries)
    signalled = await connection.execute(
        update(runs)
        .where(which, runs.c.status.in_(OPEN))
        .values(
            signals=runs.c.signals + 1,
            status=case((WAKE.guard, WAKE.target.value), else_=runs.c.status),
            wake_at=case((WAKE.guard, NOW), else_=runs.c.wake_at),
            waiting_on=None,
            precedence=PRECEDENCE_AFTER_WAKE,
            version=version_at_least(page_version(entries)),
            cancelled=True if cancels else runs.c.cancelled,
        )
        .returning(runs.c.id, runs.c.signals)
    )
    run = signalled.first()
    if run is None:
        return None
    values = {"run": run.id, "number": run.signals, "page": encode_page(entries)}
    await connection.execute(insert(signals), values)
    return int(run.id)


async def read(connection: AsyncConnection, run: int, after: int) -> list[Signal]:
    """Return a run's signals whose number is above `after`, in order."""
    query = select(signals.c.number, signals.c.page).where(
        signals.c.run == run, signals.c.number > after
    )
    rows = await connection.execute(query.order_by(signals.c.number))
    return [Signal(number, decode_page(page)) for number, page in rows]


async def forget(connection: AsyncConnection, run: int, through: int) -> None:
    """Delete a run's signals up to and including a number, in the commit that journals them."""
    await connection.execute(
        delete(signals).where(signals.c.run == run, signals.c.number <= through)
    )
