"""The calls that wait for a place under their tool's `rate` or `max_concurrency`.

Each has a row here, and its run has no timer. When there is room, some worker *calls up* as many as
there are places, and wakes their runs. A place is kept for a call that was called up, but only for
a short time, since its run may have to wait for a slot. If it comes later it takes any free place.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Select, delete, exists, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.times import SECOND
from runkeel.store import leases
from runkeel.store.clock import NOW
from runkeel.store.dialects import among, upsert
from runkeel.store.moves import WAKE
from runkeel.store.tables import runs, tool_lines

_KEPT_FOR = 5 * SECOND

_line = tool_lines.c


class WaitingCall(NamedTuple):
    """One call in a tool's line."""

    run: int
    call: str
    tenant: str


class Kept(NamedTuple):
    """How many places are kept for calls on their way, and when the first stops being kept."""

    places: int
    until: int | None


async def join(connection: AsyncConnection, tool: str, run: int, calls: Collection[str]) -> None:
    """Put a run's calls in a line. One that was called up in vain goes back to where it stood."""
    of_run = select(runs.c.tenant, runs.c.priority).where(runs.c.id == run)
    tenant, priority = (await connection.execute(of_run)).one()
    standing = {"tool": tool, "tenant": tenant, "rank": -priority, "kept_until": None}
    await connection.execute(
        upsert(connection, tool_lines)
        .values([{"run": run, "call": call, **standing} for call in calls])
        .on_conflict_do_update(index_elements=["run", "call"], set_=standing)
    )


async def leave(connection: AsyncConnection, run: int, calls: Collection[str]) -> None:
    """Take a run's calls out of their lines, and free any place that was kept for them."""
    await connection.execute(delete(tool_lines).where(_line.run == run, _line.call.in_(calls)))


async def called_up(connection: AsyncConnection, tool: str, run: int) -> set[str]:
    """Return the calls of a run whose turn has come, however long ago."""
    query = select(_line.call).where(
        _line.run == run, _line.tool == tool, _line.kept_until.is_not(None)
    )
    return set(await connection.scalars(query))


async def kept(connection: AsyncConnection, tool: str, *, except_for: int | None = None) -> Kept:
    """Count the places that are kept, perhaps leaving out those of one run."""
    query = select(func.count(), func.min(_line.kept_until)).where(
        _line.tool == tool, _line.kept_until > NOW
    )
    if except_for is not None:
        query = query.where(_line.run != except_for)
    return Kept(*(await connection.execute(query)).one())


async def has_waiting(
    connection: AsyncConnection,
    tool: str,
    agents: Collection[str],
    except_pins: Collection[str] = (),
) -> bool:
    """Return whether a call of one of these agents could be called up."""
    return (await connection.execute(_first_waiting(tool, agents, except_pins))).first() is not None


async def call_up_next(
    connection: AsyncConnection,
    tool: str,
    agents: Collection[str],
    after_tenant: str,
    except_pins: Collection[str] = (),
) -> WaitingCall | None:
    """Keep a place for the next call in a line, whose run the caller then has to `wake`.

    Tenants take turns in the order of their names. Within one, a higher priority goes first, and
    then the older run.
    """
    first = _first_waiting(tool, agents, except_pins).with_for_update(of=runs, skip_locked=True)
    row = (await connection.execute(first.where(_line.tenant > after_tenant))).first()
    row = row or (await connection.execute(first)).first()
    if row is None:
        return None
    await connection.execute(
        update(tool_lines)
        .where(_line.run == row.run, _line.call == row.call)
        .values(kept_until=NOW + _KEPT_FOR)
    )
    return WaitingCall(*row)


async def wake(connection: AsyncConnection, calls: Collection[WaitingCall]) -> None:
    """Queue the runs of calls that this transaction has called up."""
    await leases.wake(connection, among(connection, runs.c.id, {call.run for call in calls}))


async def tools_with_a_line(connection: AsyncConnection) -> set[str]:
    return set(await connection.scalars(select(_line.tool).distinct()))


async def clear_ended(connection: AsyncConnection) -> None:
    """Delete what is left of runs that were forced to end, or whose reply was lost in a crash."""
    is_open = exists().where(runs.c.id == _line.run, runs.c.finished_at.is_(None))
    await connection.execute(delete(tool_lines).where(~is_open))


def _first_waiting(
    tool: str, agents: Collection[str], except_pins: Collection[str]
) -> Select[*tuple[Any, ...]]:
    """Return the query for the first call in a line that could be called up.

    A run that is busy with something else keeps its position, and is passed over meanwhile.
    """
    return (
        select(_line.run, _line.call, _line.tenant)
        .join(runs, runs.c.id == _line.run)
        .where(_line.tool == tool, _line.kept_until.is_(None))
        .where(WAKE.guard, runs.c.agent.in_(list(agents)), leases.IS_READABLE)
        .where(runs.c.pin.not_in(list(except_pins)))
        .order_by(_line.tenant, _line.rank, _line.run, _line.call)
        .limit(1)
    )
