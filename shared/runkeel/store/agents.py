"""The agents that some worker has said it serves."""

import socket
import uuid
from collections.abc import Collection

from sqlalchemy import BigInteger, literal, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.times import SECOND
from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
from runkeel.store.tables import agents
from runkeel_migrations import HEAD

# Far longer than any deploy or outage, or than a fleet is scaled to zero over a holiday.
RETIRED_AFTER = 14 * 24 * 3600 * SECOND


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


async def renew(connection: AsyncConnection, names: Collection[str]) -> None:
    """Record that a worker still serves these agents."""
    for name in sorted(names):  # In the order in which every worker locks them.
        await connection.execute(
            update(agents).where(agents.c.name == name).values(registered_at=NOW)
        )


async def long_unserved(connection: AsyncConnection) -> frozenset[str]:
    """Return the agents that no worker has said it serves for `RETIRED_AFTER`."""
    query = select(agents.c.name).where(
        agents.c.registered_at < NOW - literal(RETIRED_AFTER, BigInteger)
    )
    return frozenset(await connection.scalars(query))


async def priced(connection: AsyncConnection) -> dict[str, bool]:
    """Return every registered agent's name, and whether all of its models have a price."""
    query = select(agents.c.name, agents.c.priced).order_by(agents.c.name)
    return {row.name: row.priced for row in await connection.execute(query)}
