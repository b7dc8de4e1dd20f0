"""Which version of a module decides each agent's schedules.

A *schedule set* is all the schedules of one version of a module, known by a hash. For each agent
the database remembers the sets that workers have had, and which one is *in force*.
"""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import BigInteger, delete, literal, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.times import SECOND
from runkeel.store import tables
from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
from runkeel.store.rows import columns_of, fetch_all
from runkeel.store.tables import schedule_sets

# A set that no worker has had for this long counts as new again.
FORGOTTEN_AFTER = 90 * 24 * 3600 * SECOND

_sets = schedule_sets.c


@dataclass(frozen=True, slots=True)
class SetRow:
    """One set, as it stands for one agent."""

    agent: str
    digest: str
    in_force: bool
    seen_at: int


async def lock_agents(connection: AsyncConnection, names: Collection[str]) -> None:
    """Keep other workers from changing these agents' sets and schedules until the commit."""
    name = tables.agents.c.name
    await connection.execute(
        select(name).where(name.in_(list(names))).order_by(name).with_for_update()
    )


async def renew(
    connection: AsyncConnection, agents: Collection[str], digest: str
) -> dict[str, bool]:
    """Record that a worker has this set. Return, by agent, whether it is in force, if known."""
    statement = (
        update(schedule_sets)
        .where(_sets.agent.in_(list(agents)), _sets.digest == digest)
        .values(seen_at=NOW)
        .returning(_sets.agent, _sets.in_force)
    )
    return {row.agent: row.in_force for row in await connection.execute(statement)}


async def in_force(connection: AsyncConnection) -> dict[str, SetRow]:
    """Return the set that is in force for each agent."""
    query = select(*columns_of(SetRow, schedule_sets)).where(_sets.in_force)
    return {row.agent: row for row in await fetch_all(connection, SetRow, query)}


async def put_in_force(connection: AsyncConnection, agents: Collection[str], digest: str) -> None:
    """Make this the set that decides the schedules of agents which the transaction has locked."""
    theirs = _sets.agent.in_(list(agents))
    long_ago = NOW - literal(FORGOTTEN_AFTER, BigInteger)
    # The set that is being replaced is remembered even after long downtime.
    await connection.execute(
        delete(schedule_sets).where(theirs, ~_sets.in_force, _sets.seen_at < long_ago)
    )
    await connection.execute(
        update(schedule_sets).where(theirs, _sets.in_force).values(in_force=False, seen_at=NOW)
    )
    values = {"in_force": True, "seen_at": NOW}
    for agent in sorted(agents):
        await connection.execute(
            upsert(connection, schedule_sets)
            .values(agent=agent, digest=digest, **values)
            .on_conflict_do_update(index_elements=["agent", "digest"], set_=values)
        )


async def forget(connection: AsyncConnection, agents: Collection[str]) -> None:
    """Forget all the sets of these agents, so that the next worker's is in force at once."""
    await connection.execute(delete(schedule_sets).where(_sets.agent.in_(list(agents))))
