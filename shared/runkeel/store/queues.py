"""Reading the queues of runs, and claiming from them.

Each tenant has a queue for each agent and pin, so a worker never reads past runs of a version that
it lacks. A queue is in the order of the index `runkeel_runs_queue`: by priority, then by
precedence, then oldest first. No statement here reads further into a queue than it must.
"""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import bindparam, func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.dialects import dialect_of
from runkeel.store.dialects.base import QUEUE_ORDER
from runkeel.store.leases import IS_LEASED
from runkeel.store.moves import CLAIM
from runkeel.store.rows import ClaimedRun, QueuedRun, QueueHead, fetch_all
from runkeel.store.tables import runs
from runkeel.store.writes import QueueName, QueueShare

_QUEUED = f"SELECT id FROM runkeel_runs later WHERE status = '{CLAIM.source}'"
_FIRST = f"ORDER BY tenant, agent, pin, {QUEUE_ORDER} LIMIT 1"
# From each head it steps to the same agent's next pin, or else to the same tenant's next agent, or
# else to the next tenant.
_HEADS = text(f"""
WITH RECURSIVE heads(tenant, agent, pin, created_at) AS (
    SELECT tenant, agent, pin, created_at FROM runkeel_runs WHERE id = ({_QUEUED} {_FIRST})
    UNION ALL
    SELECT run.tenant, run.agent, run.pin, run.created_at FROM heads JOIN runkeel_runs run
    ON run.id = coalesce(
        ({_QUEUED} AND tenant = heads.tenant AND agent = heads.agent AND pin > heads.pin {_FIRST}),
        ({_QUEUED} AND tenant = heads.tenant AND agent > heads.agent {_FIRST}),
        ({_QUEUED} AND tenant > heads.tenant {_FIRST}))
)
SELECT tenant, agent, pin, created_at FROM heads
""")

_RUNNING_BY_TENANT = (
    select(runs.c.tenant, func.count().label("number"))
    .where(IS_LEASED, runs.c.tenant.in_(bindparam("tenants", expanding=True)))
    .group_by(runs.c.tenant)
)


async def heads(connection: AsyncConnection) -> list[QueueHead]:
    """Return the first run of every queue. It costs a few index probes for each queue."""
    return await fetch_all(connection, QueueHead, _HEADS)


async def fronts(
    connection: AsyncConnection, tenants: Collection[str], names: Collection[QueueName], depth: int
) -> list[QueuedRun]:
    """Return the first `depth` runs of each of these tenants' queues that have these names.

    They come in no order. Runs that only a newer worker can read are left out.
    """
    return await dialect_of(connection).queue_fronts(connection, tenants, names, depth)


async def claim(
    connection: AsyncConnection, worker: str, lease: int, shares: Sequence[QueueShare]
) -> list[ClaimedRun]:
    """Claim the first runs of some queues, passing over any that another worker is claiming."""
    return await dialect_of(connection).claim_queued(connection, worker, lease, shares)


async def room_for(connection: AsyncConnection, limits: Mapping[str, int]) -> dict[str, int]:
    """Return how many more runs each tenant may have running, given its limit.

    That stays true until the transaction ends.
    """
    await dialect_of(connection).lock_tenants(connection, limits)
    rows = await connection.execute(_RUNNING_BY_TENANT, {"tenants": list(limits)})
    running = {row.tenant: row.number for row in rows}
    return {tenant: max(limit - running.get(tenant, 0), 0) for tenant, limit in limits.items()}
