"""Sessions: whose turn it is, and what earlier turns left."""

import json
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import TurnCame
from runkeel.core.jsontext import Json, dumps
from runkeel.store import signals
from runkeel.store.clock import NOW
from runkeel.store.database import upsert
from runkeel.store.tables import runs, sessions


class Session(NamedTuple):
    tenant: str
    session_id: str

    @property
    def row(self) -> ColumnElement[bool]:
        return (sessions.c.tenant == self.tenant) & (sessions.c.session_id == self.session_id)

    @property
    def runs(self) -> ColumnElement[bool]:
        return (runs.c.session_id == self.session_id) & (runs.c.tenant == self.tenant)


async def lock(connection: AsyncConnection, session: Session) -> None:
    """Create the session if it is new. Its runs then join and leave one at a time."""
    await connection.execute(
        upsert(connection, sessions)
        .values(updated_at=NOW, **session._asdict())
        .on_conflict_do_update(index_elements=list(session._fields), set_={"updated_at": NOW})
    )


async def first_open(connection: AsyncConnection, session: Session) -> int | None:
    unfinished = select(func.min(runs.c.id)).where(session.runs, runs.c.finished_at.is_(None))
    first: int | None = await connection.scalar(unfinished)
    return first


async def latest(connection: AsyncConnection, session: Session) -> int | None:
    last: int | None = await connection.scalar(select(func.max(runs.c.id)).where(session.runs))
    return last


async def pass_turn(connection: AsyncConnection, session: Session, finished: int) -> None:
    following = await first_open(connection, session)
    if following is not None and following > finished:
        await signals.send(connection, runs.c.id == following, TurnCame())


async def read(connection: AsyncConnection, session: Session) -> Json:
    """`history`, `state` and `shape`, as `RunStarted` takes them."""
    row = (await connection.execute(select(sessions).where(session.row))).first()
    if row is None:
        return {}
    history, state = json.loads(row.history or "null"), json.loads(row.state or "null")
    return {"history": history, "state": state, "shape": row.shape}


async def save_state(
    connection: AsyncConnection, session: Session, state: Json, shape: str | None
) -> None:
    await connection.execute(
        update(sessions).where(session.row).values(state=dumps(state), shape=shape)
    )


async def save_history(
    connection: AsyncConnection, session: Session, turns: list[list[int]]
) -> None:
    await connection.execute(update(sessions).where(session.row).values(history=dumps(turns)))
