"""Whose a session is. One that is private to a person holds only runs that they requested."""

from sqlalchemy import exists, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.sessions import Session
from runkeel.store.tables import runs, sessions


async def private_to(connection: AsyncConnection, session: Session) -> str | None:
    """Return the person whom a session is private to, or None if it is open to any run."""
    name: str | None = await connection.scalar(select(sessions.c.private_to).where(session.row))
    return name


async def has_turns_of_others(connection: AsyncConnection, session: Session, name: str) -> bool:
    """Return whether a session has a turn that this person did not request."""
    of_others = exists().where(session.runs, runs.c.requested_by.is_distinct_from(name))
    return bool(await connection.scalar(select(of_others)))


async def make_private(connection: AsyncConnection, session: Session, name: str) -> None:
    await connection.execute(update(sessions).where(session.row).values(private_to=name))
