"""Whether a database still has every table and index that runkeel's migrations made."""

from sqlalchemy import Connection, inspect
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.tables import metadata


async def missing_tables_and_indexes(connection: AsyncConnection) -> list[str]:
    """Return the names of the missing tables, and of the missing indexes of the other tables."""
    return await connection.run_sync(_missing)


def _missing(connection: Connection) -> list[str]:
    inspector = inspect(connection)
    present_tables = inspector.get_table_names()
    missing = []
    for name, table in metadata.tables.items():
        if name not in present_tables:
            missing.append(name)
            continue
        present = {index["name"] for index in inspector.get_indexes(name)}
        missing += sorted(str(index.name) for index in table.indexes if index.name not in present)
    return missing
