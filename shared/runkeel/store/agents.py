"""The agents that some worker has said it serves."""

import socket
import uuid

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
from runkeel.store.tables import agents
from runkeel_migrations import HEAD


def new_worker_name() -> str:
    """Return a unique name for a worker, which ends in the newest migration that it knows.

    The database refuses a claim under a name with no such ending, as 0.1.0's workers have.
    """
    return f"{socket.gethostname()[:40]}-{uuid.uuid4().hex[:8]}@{HEAD}"


async def register(connection: AsyncConnection, name: str, definition: str, priced: bool) -> None:
    """Record an agent, in place of whatever an earlier worker said about it."""
    values = {
        "definition": definition,
        "priced": priced,
        "registered_at": NOW,
        "worker_schema": HEAD,
    }
    await connection.execute(
        upsert(connection, agents)
        .values(name=name, **values)
        .on_conflict_do_update(index_elements=["name"], set_=values)
    )


async def priced(connection: AsyncConnection) -> dict[str, bool]:
    """Return every registered agent's name, and whether all of its models have a price."""
    query = select(agents.c.name, agents.c.priced).order_by(agents.c.name)
    return {row.name: row.priced for row in await connection.execute(query)}
