"""The agents that some worker has said it serves."""

import json
import socket
import uuid
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import BigInteger, literal, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import dumps
from runkeel.core.limits import Limits
from runkeel.core.request import LimitOverrides
from runkeel.core.times import SECOND
from runkeel.core.typed_json import from_json, to_json
from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
from runkeel.store.tables import agents, runs
from runkeel_migrations import HEAD

# Far longer than any deploy or outage, or than a fleet is scaled to zero over a holiday.
RETIRED_AFTER = 14 * 24 * 3600 * SECOND
# A tenant's agents are those of its latest runs, since no index has them for all.
_LATEST_RUNS = 10_000


class DeclaredLimits(NamedTuple):
    """An agent's own limits, as the worker that started last has them."""

    limits: LimitOverrides
    changed_at: int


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


async def of_tenants(connection: AsyncConnection, tenants: Collection[str] | None) -> list[str]:
    """Return the agents that these tenants use, in order. For None, return all registered ones."""
    if tenants is None:
        return list(await priced(connection))
    names: set[str] = set()
    for tenant in tenants:
        # Every run has an agent. It is written out, so that the partial index is seen to fit.
        latest = (
            select(runs.c.agent)
            .where(runs.c.tenant == tenant, runs.c.agent != literal("", literal_execute=True))
            .order_by(runs.c.id.desc())
            .limit(_LATEST_RUNS)
            .subquery()
        )
        names.update(await connection.scalars(select(latest.c.agent).distinct()))
    return sorted(names)


async def record_limits(
    connection: AsyncConnection, name: str, by_version: Mapping[str, Limits]
) -> None:
    """Record a registered agent's limits. Those under "" are of its default version."""
    limits = dumps(
        {version: to_json(LimitOverrides.of(each)) for version, each in sorted(by_version.items())}
    )
    await connection.execute(
        update(agents)
        .where(agents.c.name == name, agents.c.limits.is_distinct_from(limits))
        .values(limits=limits, limits_changed_at=NOW)
    )


async def limits_of(
    connection: AsyncConnection, name: str, version: str | None
) -> DeclaredLimits | None:
    """Return the limits that a run of this version would get, if any worker has recorded them."""
    query = select(agents.c.limits, agents.c.limits_changed_at).where(agents.c.name == name)
    row = (await connection.execute(query)).first()
    if row is None or row.limits is None:
        return None
    by_version = json.loads(row.limits)
    limits = from_json(LimitOverrides, by_version.get(version, by_version[""]))
    return DeclaredLimits(limits, row.limits_changed_at)
