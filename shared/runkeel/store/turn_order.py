"""The order of a session's turns: taking a place, interrupting, and passing the turn on.

A run takes its place when it is accepted or, if it has a later `not_before`, when that time comes.
So turns are ordered by their `turn`, and never by their rows. Whoever changes anything here holds
the session's lock.
"""

from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Row, func, literal, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import FIRST_JOURNAL_VERSION, RunRequested, TurnCame
from runkeel.core.turns import interruption, session_busy
from runkeel.store import journal, sessions, signals, tables
from runkeel.store.paging import Page, read_page
from runkeel.store.rows import RunRow, fetch_all
from runkeel.store.runs import SELECT_RUNS, version_at_least
from runkeel.store.sessions import Session
from runkeel.store.tables import runs

# A run that still waits for its time is listed behind all the turns that have their places.
_PLACE = func.coalesce(runs.c.turn, runs.c.id + literal(2**52, BigInteger)).label("place")


async def latest_first(
    connection: AsyncConnection, session: Session, *, after: str | None, limit: int
) -> Page[RunRow]:
    """List a session's turns, the last to be taken first.

    A run that ended while it was waiting for its time never was a turn.
    """

    def run_in(row: Row[Any]) -> RunRow:
        return RunRow(**{name: value for name, value in row._asdict().items() if name != "place"})

    is_turn = runs.c.turn.is_not(None) | runs.c.finished_at.is_(None)
    query = SELECT_RUNS.add_columns(_PLACE).where(session.runs, is_turn)
    return await read_page(
        connection, query, run_in, order=[_PLACE], descending=True, after=after, limit=limit
    )


def turn_of(run: int) -> ColumnElement[int]:
    """Return a run's place in its session, for use in a query about other runs."""
    return select(runs.c.turn).where(runs.c.id == run).correlate(None).scalar_subquery()


async def is_busy(connection: AsyncConnection, session: Session) -> bool:
    """Return whether a session has an open turn."""
    return await connection.scalar(session.open_turns.limit(1)) is not None


async def take_place(connection: AsyncConnection, session: Session, run: int) -> None:
    """Make a run the session's last turn."""
    count = tables.sessions.c.last_turn
    turn = await connection.scalar(
        update(tables.sessions).where(session.row).values(last_turn=count + 1).returning(count)
    )
    await connection.execute(
        update(runs).where(runs.c.id == run).values(turn=turn, pending_in=session.session_id)
    )


async def interrupt(connection: AsyncConnection, session: Session, by: RunRequested) -> list[int]:
    """Tell the session's open turns and their children to stop, and return their rows.

    A dry run changes nothing, so it stops only other dry runs.
    """
    stop, told = interruption(by.request.run_id), []
    others = session.open_turns.where(runs.c.run_id != by.request.run_id, ~runs.c.cancelled)
    for turn in (await connection.scalars(others)).all():
        if not by.request.dry_run or await journal.is_dry_run(connection, turn):
            told += await signals.cancel(connection, turn, stop)
    return told


async def join_late(
    connection: AsyncConnection, session: Session, run: int, requested: RunRequested
) -> None:
    """Give a run its place once its `not_before` has come, as its `on_busy` says."""
    has_to_wait = await is_busy(connection, session)
    if has_to_wait and requested.on_busy == "reject":
        await signals.send(connection, run, session_busy())
        return
    await take_place(connection, session, run)
    if not has_to_wait:
        await _give_turn(connection, session, run)
    elif requested.on_busy == "interrupt":
        await interrupt(connection, session, requested)


async def leave(
    connection: AsyncConnection, session: Session, run: int, *, leaves_its_input: bool
) -> None:
    """Take a run that has ended out of the line, and pass the turn on if the run had it."""
    its_turn = await connection.scalar(
        update(runs)
        .where(runs.c.id == run, runs.c.turn.is_not(None))
        .values(pending_in=session.session_id if leaves_its_input else None)
        .returning(runs.c.turn)
    )
    first_open = session.open_turns.add_columns(runs.c.turn).limit(1)
    following = (await connection.execute(first_open)).first()
    if its_turn is not None and following and following.turn > its_turn:
        await _give_turn(connection, session, following.id)


async def _give_turn(connection: AsyncConnection, session: Session, run: int) -> None:
    # It will read the journals of the turns before it, so its worker must be able to.
    needed = version_at_least(await version(connection, session))
    await connection.execute(update(runs).where(runs.c.id == run).values(version=needed))
    await signals.send(connection, run, TurnCame())


async def version(connection: AsyncConnection, session: Session) -> int:
    """Return the oldest journal version that can read what the session's next turn has to.

    The last turn of the history stands for all of it, since each has the version of those before.
    """
    newest = select(func.max(runs.c.version))
    versions = [await connection.scalar(newest.where(session.pending))]
    if history := await sessions.read_history(connection, session):
        versions.append(await connection.scalar(newest.where(runs.c.id == history.last_turn)))
    return max(each or FIRST_JOURNAL_VERSION for each in versions)


async def has_gone_on(connection: AsyncConnection, session: Session, failed: RunRow) -> bool:
    """Return whether a later turn has built on a failed one, or still may.

    A dry run never does. Nor does a turn that has only left its input, unless it is an interrupt,
    which may well take back what the failed turn was asked for.
    """
    if failed.turn is None:
        return False
    if failed.messages_end is not None and not failed.steps:  # A later turn took its input up.
        return True
    is_later = (runs.c.turn > failed.turn) | (runs.c.follows == failed.id)
    for turn in await fetch_all(connection, RunRow, SELECT_RUNS.where(session.runs, is_later)):
        requested = await journal.first_entry(connection, turn.id)
        if requested and requested.request.dry_run:
            continue
        is_in_history = turn.steps > 0 or turn.messages_end is not None
        is_interrupt = requested is not None and requested.on_busy == "interrupt"
        if turn.finished_at is None or is_in_history or is_interrupt:
            return True
    return False
