"""The inputs of turns that ended before any model had answered them.

Such a turn stays pending until a later one takes its input up, as `core/turns.py` explains.
"""

from collections.abc import Sequence

from sqlalchemy import exists, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import EarlierInputChecked, History
from runkeel.store import sessions, turn_order
from runkeel.store.runs import version_at_least
from runkeel.store.sessions import Session
from runkeel.store.tables import erasing, runs


async def before(connection: AsyncConnection, session: Session, run: int) -> Sequence[int]:
    """Return the rows of the turns that have left their input for this run, oldest first.

    One that is being erased is left out, so that no model is shown it meanwhile.
    """
    left = select(runs.c.id).where(
        session.pending,
        runs.c.finished_at.is_not(None),
        runs.c.turn < turn_order.turn_of(run),
        ~exists().where(erasing.c.run == runs.c.id),
    )
    return (await connection.scalars(left.order_by(runs.c.turn))).all()


async def take_up(
    connection: AsyncConnection, session: Session, checked: EarlierInputChecked
) -> None:
    """Make an input the last message of a locked session's history if it passed, or drop it."""
    if checked.passed:
        needed = version_at_least(await turn_order.version(connection, session))
        await connection.execute(
            update(runs).where(runs.c.id == checked.row).values(version=needed)
        )
        earlier = await sessions.read_history(connection, session)
        start, end = (earlier.start, earlier.end) if earlier else (0, 0)
        history = History(last_turn=checked.row, start=start, end=end + 1)
        follows = earlier.last_turn if earlier else None
        await sessions.save_history(connection, session, history, follows)
    await drop(connection, checked.row)


async def drop(connection: AsyncConnection, run: int) -> None:
    """Keep any later turn from taking a run's input up."""
    await connection.execute(update(runs).where(runs.c.id == run).values(pending_in=None))
