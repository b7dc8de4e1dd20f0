"""Sessions, and what their earlier turns left. `turn_order` says whose turn it is."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import History, LateEffectFound
from runkeel.core.jsontext import Json, dumps
from runkeel.core.run import Run
from runkeel.store import journal, signals
from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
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

    @property
    def pending(self) -> ColumnElement[bool]:
        """The condition that selects its open turns, and those that have left their input."""
        return (runs.c.pending_in == self.session_id) & (runs.c.tenant == self.tenant)

    @property
    def open_turns(self) -> Select[int]:
        """The query for the rows of its open turns, in order. The first of them has the turn."""
        is_open = self.pending & runs.c.finished_at.is_(None)
        return select(runs.c.id).where(is_open).order_by(runs.c.turn)


class SessionContent(NamedTuple):
    """What a session's earlier turns left for the next one to start from."""

    history: History | None = None
    state: Json | None = None
    state_schema: str | None = None
    late_effects: Sequence[str] = ()  # The ids of calls that the state does not show yet.
    versions: dict[str, str | None] | None = None  # As in `Run.versions`.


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


async def read(connection: AsyncConnection, session: Session) -> SessionContent:
    row = (await connection.execute(select(sessions).where(session.row))).first()
    if row is None:
        return SessionContent()
    return SessionContent(
        history=_history_in(row.history),
        state=json.loads(row.state) if row.state else None,
        state_schema=row.shape,
        late_effects=json.loads(row.late_effects or "[]"),
        versions=json.loads(row.agent_versions) if row.agent_versions else None,
    )


async def read_history(connection: AsyncConnection, session: Session) -> History | None:
    """Return that part of `read`, without the state, which may be large."""
    return _history_in(await connection.scalar(select(sessions.c.history).where(session.row)))


def _history_in(stored: str | None) -> History | None:
    return History(*json.loads(stored)) if stored else None


async def save_state(
    connection: AsyncConnection, session: Session, state: Json | None, state_schema: str | None
) -> None:
    """Store the state that the next turn starts from, with the hash of its schema."""
    stored = None if state is None else dumps(state)
    await connection.execute(
        update(sessions).where(session.row).values(state=stored, shape=state_schema)
    )


async def save_versions(
    connection: AsyncConnection, session: Session, versions: Mapping[str, str | None]
) -> None:
    """Store the version of each agent that the next turn gets."""
    stored = dumps(versions) if versions else None
    await connection.execute(update(sessions).where(session.row).values(agent_versions=stored))


async def save_history(
    connection: AsyncConnection, session: Session, history: History, follows: int | None
) -> None:
    """Store the next turn's history, and the row that the new last turn of it `follows`."""
    await connection.execute(
        update(runs)
        .where(runs.c.id == history.last_turn)
        .values(follows=follows, messages_end=history.end)
    )
    await connection.execute(update(sessions).where(session.row).values(history=dumps(history)))


async def add_late_effect(connection: AsyncConnection, session: Session, wait_id: str) -> None:
    """Tell a locked session that a call of one of its finished turns did take effect.

    The turn that is open now is told at once. So is the one behind it if that is only a dry run,
    because a retry has started already and does not read the session again. The session keeps the
    news until some turn has brought the state up to date, since those may end first.
    """
    await keep_late_effect(connection, session, wait_id)
    for turn in (await connection.scalars(session.open_turns)).all():
        await signals.send(connection, turn, LateEffectFound(wait_id=wait_id))
        if not await journal.is_dry_run(connection, turn):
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
