"""What others have to tell a run. Only its owner turns a signal into journal entries."""

from sqlalchemy import ColumnElement, case, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import Entry, RunStopping, decode_page, encode_page
from runkeel.core.status import OPEN
from runkeel.store.clock import NOW
from runkeel.store.tables import runs, signals


async def send(connection: AsyncConnection, run: ColumnElement[bool], *page: Entry) -> int | None:
    """Signal one run and wake it. Returns its row, or None if it has finished."""
    waiting = runs.c.status == "waiting"
    cancels = any(isinstance(entry, RunStopping) for entry in page)
    raised = await connection.execute(
        update(runs)
        .where(run, runs.c.status.in_(OPEN))
        .values(
            signals=runs.c.signals + 1,
            status=case((waiting, "queued"), else_=runs.c.status),
            wake_at=case((waiting, NOW), else_=runs.c.wake_at),
            waiting_on=None,
            cancelled=True if cancels else runs.c.cancelled,
        )
        .returning(runs.c.id, runs.c.signals)
    )
    if (row := raised.first()) is None:
        return None
    values = {"run": row.id, "number": row.signals, "page": encode_page(page)}
    await connection.execute(insert(signals), values)
    return int(row.id)


async def read(connection: AsyncConnection, run: int, after: int) -> list[tuple[int, list[Entry]]]:
    query = select(signals).where(signals.c.run == run, signals.c.number > after)
    rows = await connection.execute(query.order_by(signals.c.number))
    return [(row.number, decode_page(row.page)) for row in rows]


async def forget(connection: AsyncConnection, run: int, through: int) -> None:
    await connection.execute(
        delete(signals).where(signals.c.run == run, signals.c.number <= through)
    )
