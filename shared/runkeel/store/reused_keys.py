"""The business keys whose result a session has reused.

A tool's `on_done` changes a session's state once for each key. A row lasts as long as that change
does: an erasure of the turn takes both back, and retention keeps both until the session goes.
"""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.dialects import among, upsert
from runkeel.store.sessions import Session
from runkeel.store.tables import reused_keys


async def add(connection: AsyncConnection, session: Session, tool: str, key: str, run: int) -> None:
    await connection.execute(
        upsert(connection, reused_keys)
        .values(tenant=session.tenant, session_id=session.session_id, tool=tool, key=key, run=run)
        .on_conflict_do_nothing()
    )


async def has(connection: AsyncConnection, session: Session, tool: str, key: str) -> bool:
    query = select(reused_keys.c.run).where(
        _of(session), reused_keys.c.tool == tool, reused_keys.c.key == key
    )
    return await connection.scalar(query) is not None


async def forget_turns(connection: AsyncConnection, session: Session, turns: Sequence[int]) -> None:
    by_them = among(connection, reused_keys.c.run, turns)
    await connection.execute(delete(reused_keys).where(_of(session), by_them))


async def forget_session(connection: AsyncConnection, session: Session) -> None:
    await connection.execute(delete(reused_keys).where(_of(session)))


def _of(session: Session) -> ColumnElement[bool]:
    columns = reused_keys.c
    return (columns.tenant == session.tenant) & (columns.session_id == session.session_id)
