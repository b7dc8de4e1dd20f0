"""The agents that some worker has said it serves."""

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.clock import NOW
from runkeel.store.database import upsert
from runkeel.store.tables import agents


async def register(connection: AsyncConnection, name: str, definition: str, priced: bool) -> None:
    values = {"definition": definition, "priced": priced, "registered_at": NOW}
    await connection.execute(
        upsert(connection, agents)
        .values(name=name, **values)
        .on_conflict_do_update(index_elements=["name"], set_=values)
    )


async def priced(connection: AsyncConnection) -> dict[str, bool]:
    """Every registered agent, and whether all of its models have a price."""
    rows = await connection.execute(select(agents).order_by(agents.c.name))
    return {row.name: row.priced for row in rows}
