"""Databases that are migrated once, for each test to copy, which takes a fraction of the time."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import delete

from runkeel.store import schema, tables
from runkeel.store.database import Database


def make_template(url: str) -> None:
    """Migrate a database, and leave it to each copy's own `migrate` to choose its namespace."""

    async def migrate():
        db = Database(url)
        try:
            await schema.migrate(db, "template")
            async with db.write() as connection:
                facts = tables.facts
                await connection.execute(delete(facts).where(facts.c.name == "namespace"))
        finally:
            await db.close()

    with ThreadPoolExecutor(1) as thread:  # The test's own thread may have a running loop.
        thread.submit(asyncio.run, migrate()).result()
