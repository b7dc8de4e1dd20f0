"""Using the database for a person, who is to see one moment of it, and any outage in words."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.database import Database
from runkeel.store.schema import explained


@asynccontextmanager
async def snapshot(db: Database) -> AsyncIterator[AsyncConnection]:
    """Lend a connection whose queries see no commit that comes after the first of them.

    It holds up no writer, and an outage is raised as an error that a person can read.
    """
    with explained(db):
        async with db.read() as connection:
            await db.connector.begin_snapshot(connection)
            yield connection


@asynccontextmanager
async def transaction(db: Database) -> AsyncIterator[AsyncConnection]:
    """Lend a connection in a transaction. An outage is raised as `snapshot` raises it."""
    with explained(db):
        async with db.transaction() as connection:
            yield connection
