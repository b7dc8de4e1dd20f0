"""The children of a run, at any depth."""

from collections.abc import Collection, Sequence

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.dialects import among
from runkeel.store.rows import RunRow
from runkeel.store.tables import runs, waits


async def below(
    connection: AsyncConnection, run: RunRow, child_run_ids: Collection[str] = ()
) -> list[int]:
    """Return the rows of a run's children at any depth, oldest first.

    A retry's journal names children that belong to the run which it continues. Those that are
    given as `child_run_ids` count as its own.
    """
    named = select(runs.c.root).where(runs.c.tenant == run.tenant, runs.c.run_id.in_(child_run_ids))
    roots = {run.root or run.id, *(await connection.scalars(named) if child_run_ids else ())}
    relatives = select(runs.c.id, runs.c.parent, runs.c.run_id).where(runs.c.root.in_(roots))
    family = {run.id}
    for relative in await connection.execute(relatives.order_by(runs.c.id)):
        if relative.parent in family or relative.run_id in child_run_ids:
            family.add(relative.id)
    return sorted(family - {run.id})


async def with_waits(connection: AsyncConnection, rows: Sequence[int], topic: str) -> Sequence[int]:
    """Return those of some runs that have ever opened a wait of one topic."""
    if not rows:
        return []
    query = select(waits.c.run).where(among(connection, waits.c.run, rows), waits.c.topic == topic)
    return (await connection.scalars(query.distinct())).all()
