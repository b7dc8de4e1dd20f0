"""The rows that tie a what-if to the run of which it holds a copy."""

from collections.abc import Sequence

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.run import Run
from runkeel.store import files, uploads
from runkeel.store.rows import RunRow, fetch_all
from runkeel.store.runs import SELECT_RUNS
from runkeel.store.tables import runs


async def attach(
    connection: AsyncConnection, row: int, run: Run, original: RunRow, session_id: str | None
) -> None:
    """Give a new what-if the totals of the part that it copied, and its original's files.

    `run` is its state. The root of `original` is locked, and `session_id` is that root's.
    """
    await files.copy(connection, original.id, row)
    await uploads.share(connection, original.id, row)
    await connection.execute(
        update(runs)
        .where(runs.c.id == row)
        .values(
            what_if_of=original.run_id,
            what_if_session=session_id,
            steps=run.usage.steps,
            cost=run.usage.cost,
            inherited_cost=run.usage.cost,
            failed_tool_calls=run.calls.failed,
        )
    )


async def of_run(connection: AsyncConnection, original: RunRow, limit: int) -> list[RunRow]:
    """Return a run's latest what-ifs, newest first."""
    query = SELECT_RUNS.where(
        runs.c.what_if_of == original.run_id, runs.c.tenant == original.tenant
    )
    return await fetch_all(connection, RunRow, query.order_by(runs.c.id.desc()).limit(limit))


async def with_copies_from(connection: AsyncConnection, erased: Sequence[RunRow]) -> list[str]:
    """Return the ids of the what-ifs that may hold content of some runs, all of one tenant.

    That is any what-if of their sessions too, since a turn's state may come from an earlier one.
    """
    tenant = erased[0].tenant
    of_them = runs.c.what_if_of.in_([run.run_id for run in erased])
    of_their_sessions = runs.c.what_if_session.in_(
        {run.session_id for run in erased if run.session_id}
    )
    found: set[str] = set()
    for condition in (of_them, of_their_sessions):  # Each has an index of its own.
        query = select(runs.c.run_id).where(condition, runs.c.tenant == tenant, ~runs.c.erased)
        found.update(await connection.scalars(query))
    return sorted(found)
