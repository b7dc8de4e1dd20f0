"""Sessions: whose turn it is, and what earlier turns left."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import FIRST_JOURNAL_VERSION, EarlierTurn, LateEffectFound, TurnCame
from runkeel.core.jsontext import Json, dumps
from runkeel.core.run import Run
from runkeel.store import journal, signals
from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
from runkeel.store.runs import version_at_least
from runkeel.store.tables import runs, sessions


class Session(NamedTuple):
    """The full name of a session."""

    tenant: str
    session_id: str

    @property
    def row(self) -> ColumnElement[bool]:
        """The condition that selects the session's own row."""
        return (sessions.c.tenant == self.tenant) & (sessions.c.session_id == self.session_id)

    @property
    def runs(self) -> ColumnElement[bool]:
        """The condition that selects the runs that are its turns."""
        return (runs.c.session_id == self.session_id) & (runs.c.tenant == self.tenant)


class SessionContent(NamedTuple):
    """What a session's earlier turns left for the next one to start from."""

    history: list[EarlierTurn] | None = None
    state: Json | None = None
    state_schema: str | None = None
    late_effects: Sequence[str] = ()  # The ids of calls that the state does not show yet.


def session_of(run: Run) -> Session | None:
    session_id = run.request.session_id
    return Session(run.tenant, session_id) if session_id else None


async def lock(connection: AsyncConnection, session: Session) -> None:
    """Lock a session, creating it if it is new, so that its runs join and leave one at a time."""
    await connection.execute(
        upsert(connection, sessions)
        .values(tenant=session.tenant, session_id=session.session_id, updated_at=NOW)
        .on_conflict_do_update(index_elements=["tenant", "session_id"], set_={"updated_at": NOW})
    )


async def first_open(connection: AsyncConnection, session: Session) -> int | None:
    """Return the run whose turn it is, or None if all of the session's runs have ended."""
    unfinished = select(func.min(runs.c.id)).where(session.runs, runs.c.finished_at.is_(None))
    first: int | None = await connection.scalar(unfinished)
    return first


async def has_gone_on(connection: AsyncConnection, session: Session, turn: int) -> bool:
    """Return whether a run that came after this one has changed the session, or still may.

    A dry run never does, and nor does a run that ended before any model had answered it.
    """
    may_count = runs.c.finished_at.is_(None) | (runs.c.steps > 0)
    later = select(runs.c.id).where(session.runs, runs.c.id > turn, may_count)
    for run in (await connection.scalars(later)).all():
        if not await _is_dry_run(connection, run):
            return True
    return False


async def _is_dry_run(connection: AsyncConnection, run: int) -> bool:
    requested = await journal.first_entry(connection, run)
    return requested is not None and requested.request.dry_run


async def turns_before(connection: AsyncConnection, session: Session, turn: int) -> Sequence[int]:
    """Return the rows of the session's earlier runs, the latest first."""
    earlier = select(runs.c.id).where(session.runs, runs.c.id < turn).order_by(runs.c.id.desc())
    return (await connection.scalars(earlier)).all()


async def pass_turn(connection: AsyncConnection, session: Session, finished: int) -> None:
    """Tell the session's next run that its turn has come, if the run that `finished` had it."""
    following = await first_open(connection, session)
    if following is not None and following > finished:
        # It will read the journals of the turns before it, so its worker must be able to.
        needed = version_at_least(await version(connection, session))
        await connection.execute(update(runs).where(runs.c.id == following).values(version=needed))
        await signals.send(connection, following, TurnCame())


async def version(connection: AsyncConnection, session: Session) -> int:
    """Return the oldest journal version that can read all of the session's runs."""
    newest = await connection.scalar(select(func.max(runs.c.version)).where(session.runs))
    return newest or FIRST_JOURNAL_VERSION


async def read(connection: AsyncConnection, session: Session) -> SessionContent:
    row = (await connection.execute(select(sessions).where(session.row))).first()
    if row is None:
        return SessionContent()
    return SessionContent(
        history=[EarlierTurn(*turn) for turn in json.loads(row.history)] if row.history else None,
        state=json.loads(row.state) if row.state else None,
        state_schema=row.shape,
        late_effects=json.loads(row.late_effects or "[]"),
    )


async def save_state(
    connection: AsyncConnection, session: Session, state: Json | None, state_schema: str | None
) -> None:
    """Store the state that the next turn starts from, with the hash of its schema."""
    stored = None if state is None else dumps(state)
    await connection.execute(
        update(sessions).where(session.row).values(state=stored, shape=state_schema)
    )


async def save_history(
    connection: AsyncConnection, session: Session, turns: list[EarlierTurn]
) -> None:
    """Store which earlier turns the next one has to read."""
    await connection.execute(update(sessions).where(session.row).values(history=dumps(turns)))


async def add_late_effect(connection: AsyncConnection, session: Session, wait_id: str) -> None:
    """Tell a locked session that a call of one of its finished turns did take effect.

    The turn that is open now is told at once. So is the one behind it if that is only a dry run,
    because a retry has started already and does not read the session again. The session keeps the
    news until some turn has brought the state up to date, since those may end first.
    """
    await keep_late_effect(connection, session, wait_id)
    open_turns = select(runs.c.id).where(session.runs, runs.c.finished_at.is_(None))
    for turn in (await connection.scalars(open_turns.order_by(runs.c.id))).all():
        await signals.send(connection, turn, LateEffectFound(wait_id=wait_id))
        if not await _is_dry_run(connection, turn):
            return


async def announce_late_effects(connection: AsyncConnection, session: Session, turn: int) -> None:
    """Tell a turn that continues a failed one of the effects which the state does not show yet."""
    for wait_id in (await read(connection, session)).late_effects:
        await signals.send(connection, turn, LateEffectFound(wait_id=wait_id))


async def keep_late_effect(connection: AsyncConnection, session: Session, wait_id: str) -> None:
    """Do as `add_late_effect` does, for an open turn that already knows."""
    known = (await read(connection, session)).late_effects
    await _save_late_effects(connection, session, [*known, wait_id])


async def forget_late_effect(connection: AsyncConnection, session: Session, wait_id: str) -> None:
    known = (await read(connection, session)).late_effects
    await _save_late_effects(connection, session, [each for each in known if each != wait_id])


async def _save_late_effects(connection: AsyncConnection, session: Session, ids: list[str]) -> None:
    stored = dumps(ids) if ids else None
    await connection.execute(update(sessions).where(session.row).values(late_effects=stored))
