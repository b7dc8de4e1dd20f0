"""The bookmarks of embedded mode: how far each durable name has handled the events in `messages`.

The listeners of one name take turns. The one that holds the next event has a lease on the name.
"""

from sqlalchemy import ColumnElement, Delete, Update, case, delete, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
from runkeel.store.tables import bookmarks, messages

_IS_FREE = bookmarks.c.held_until <= NOW
_AFTER_EVERY_MESSAGE = 2**63 - 1


async def create(connection: AsyncConnection, name: str) -> None:
    """Put a bookmark after the last message, unless there is one of this name."""
    end = select(func.coalesce(func.max(messages.c.id), 0)).scalar_subquery()
    new = upsert(connection, bookmarks).values(name=name, position=end)
    await connection.execute(new.on_conflict_do_nothing())


def removal(name: str) -> Delete:
    return delete(bookmarks).where(bookmarks.c.name == name)


def is_free_to_take(name: str) -> ColumnElement[bool]:
    """Return the condition that a message lies after a bookmark which no listener holds.

    All do if the bookmark was removed, so that its listener finds that out.
    """
    start = case((_IS_FREE, bookmarks.c.position), else_=_AFTER_EVERY_MESSAGE)
    its_start = select(start).where(bookmarks.c.name == name).scalar_subquery()
    return messages.c.id > func.coalesce(its_start, 0)


def is_awaited() -> ColumnElement[bool]:
    """Return the condition that some bookmark has yet to pass a message."""
    return select(bookmarks).where(bookmarks.c.position < messages.c.id).exists()


def taking(name: str, message: int, lease: int) -> Update:
    """Return the statement that takes a message. It changes no row if another listener has it."""
    return holding(name, message, lease).where(_IS_FREE)


def holding(name: str, message: int, lease: int) -> Update:
    """Return the statement that holds a message for so many microseconds from now."""
    return _before(name, message).values(held_until=NOW + lease)


def passing(name: str, message: int) -> Update:
    """Return the statement that moves a bookmark past a message, and frees it."""
    return _before(name, message).values(position=message, held_until=0)


def _before(name: str, message: int) -> Update:
    return update(bookmarks).where(bookmarks.c.name == name, bookmarks.c.position < message)
