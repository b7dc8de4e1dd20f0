"""Reaching a test's database. This is the one place that goes behind `Harness` to do so."""

from runkeel.store import journal, runs, schema
from runkeel.store.database import Database


def database_of(harness):
    """Return a harness's `Database`, which is no part of the public API."""
    return harness._db


async def entries_of(harness, run_id):
    """Return the journal of a run of the default tenant."""
    async with database_of(harness).read() as connection:
        row = await runs.find(connection, "default", run_id)
        return await journal.read(connection, row.id)


async def migrate(database_url, namespace="runkeel"):
    db = Database(database_url)
    await schema.migrate(db, namespace)
    await db.close()
