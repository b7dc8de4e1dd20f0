"""Reading for a person: all that is shown together is from one moment."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.database import Database
from runkeel.store.schema import explained


@asynccontextmanager
async def snapshot(db: Database) -> AsyncIterator[AsyncConnection]:
    """Its queries see no commit that comes after the first of them, and hold up no writer."""
    with explained(db):
        async with db.read() as connection:
            if db.is_local_file:
                await connection.exec_driver_sql("BEGIN")
            else:
                await connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection
