"""The places that attempts hold under their tool's `rate` and `max_concurrency`.

A place is taken before its attempt begins, and its worker keeps renewing it. It counts against
`max_concurrency` until the attempt ends or the place lapses. It counts against the rate until one
period after the attempt is known to have started, so no delay in between can bunch calls together.

The rows hold only times. Each worker judges them by the limit that it was deployed with.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ColumnElement, case, delete, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.tool_limits import PERIODS, ToolLimit
from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
from runkeel.store.tables import tool_places

_places = tool_places.c
# A place that lapsed with no word of its start may have been used until it lapsed.
_LATEST_START = func.coalesce(_places.started_at, _places.held_until)


@dataclass(frozen=True, slots=True)
class Holder:
    """A worker, as it takes places and judges those of others."""

    name: str
    lease: int  # For how many microseconds a place is held without being renewed.
    trusts_lapses: bool  # False just after an outage, which kept living workers from renewing.

    @property
    def sees_as_held(self) -> ColumnElement[bool]:
        """The condition that a place's attempt may be running. A worker knows of its own."""
        is_open = _places.held_until.is_not(None)
        if not self.trusts_lapses:
            return is_open
        return is_open & ((_places.held_until > NOW) | (_places.holder == self.name))

    def counts_as_started(self, limit: ToolLimit) -> ColumnElement[bool]:
        """Return the condition that a place counts against the rate."""
        may_start_now = _places.started_at.is_(None) & self.sees_as_held
        return may_start_now | (_LATEST_START + limit.period > NOW)


class Room(NamedTuple):
    """How many places are free, and when the passing of time may next free one."""

    places: int
    grows_at: int | None


async def room(connection: AsyncConnection, limit: ToolLimit, holder: Holder) -> Room:
    """Count the free places. While the caller has the tool's lock, there will be no fewer."""
    is_anothers = _places.holder != holder.name
    start_expires = _LATEST_START + limit.period
    is_dated = _places.started_at.is_not(None) | is_anothers
    query = select(
        func.count(case((holder.sees_as_held, 1))),
        func.count(case((holder.counts_as_started(limit), 1))),
        func.min(case((is_dated & (start_expires > NOW), start_expires))),
        func.min(case((is_anothers & (_places.held_until > NOW), _places.held_until))),
    ).where(_places.tool == limit.tool)
    running, started, *times = (await connection.execute(query)).one()
    return Room(
        limit.room(running=running, started=started), min(filter(None, times), default=None)
    )


async def clear(
    connection: AsyncConnection, limit: ToolLimit, holder: Holder, also: Collection[str]
) -> None:
    """Delete the places that no longer count, and also those with these ids."""
    is_spent = ~holder.sees_as_held & ~holder.counts_as_started(limit)
    await _delete(connection, (_places.tool == limit.tool) & (is_spent | _places.id.in_(also)))


async def add(connection: AsyncConnection, tool: str, holder: Holder, ids: Collection[str]) -> None:
    """Take places. The caller has the tool's lock, and has found room for them."""
    held = {"tool": tool, "holder": holder.name, "held_until": NOW + holder.lease}
    await connection.execute(insert(tool_places).values([{"id": each, **held} for each in ids]))


async def renew(connection: AsyncConnection, ids: Collection[str], lease: int) -> set[str]:
    """Hold places for another lease, and return their ids. One that is locked is skipped."""
    held = select(_places.id).where(_places.id.in_(ids), _places.held_until.is_not(None))
    renewed = await connection.scalars(
        update(tool_places)
        .where(_places.id.in_(held.with_for_update(skip_locked=True)))
        .values(held_until=NOW + lease)
        .returning(_places.id)
    )
    return set(renewed)


async def record_starts(
    connection: AsyncConnection, tool: str, holder: Holder, ids: Collection[str], *, ended: bool
) -> None:
    """Record that attempts have started by now, and perhaps ended.

    A place that lapsed while its worker was paused may be gone, and is put back.
    """
    held_until = None if ended else NOW + holder.lease
    place = {"tool": tool, "holder": holder.name, "held_until": held_until, "started_at": NOW}
    await connection.execute(
        upsert(connection, tool_places)
        .values([{"id": each, **place} for each in ids])
        .on_conflict_do_update(
            index_elements=["id"],
            set_={"held_until": held_until, "started_at": func.coalesce(_places.started_at, NOW)},
        )
    )


async def remove(connection: AsyncConnection, ids: Collection[str]) -> None:
    """Give up places that were not used, or that no rate has to remember."""
    await connection.execute(delete(tool_places).where(_places.id.in_(ids)))


async def tools_with_places(connection: AsyncConnection) -> set[str]:
    return set(await connection.scalars(select(_places.tool).distinct()))


async def clear_forgotten(connection: AsyncConnection) -> None:
    """Delete the places that are too old for any rate, such as those of a tool that is gone."""
    last_heard_of = func.coalesce(_places.held_until, _places.started_at)
    await _delete(connection, last_heard_of + max(PERIODS.values()) < NOW)


async def _delete(connection: AsyncConnection, which: ColumnElement[bool]) -> None:
    unlocked = select(_places.id).where(which).with_for_update(skip_locked=True)
    await connection.execute(delete(tool_places).where(_places.id.in_(unlocked)))
