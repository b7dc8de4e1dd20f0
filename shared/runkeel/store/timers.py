"""Runs whose time has come: a wait is over, a lease has lapsed, or an early cancel has expired."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, literal_column, select, union_all
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.status import Status
from runkeel.store import leases, runs, tables
from runkeel.store.clock import NOW
from runkeel.store.dialects import among
from runkeel.store.moves import has_status

BATCH = 500  # The most timers of each kind that one look returns.

_runs = tables.runs.c
_HAS_RUN_OUT = _runs.wake_at <= NOW


@dataclass(frozen=True, slots=True)
class Due:
    """The rows that need a worker's attention, by what they need."""

    to_wake: list[int]  # Waiting runs whose timer has run out.
    lapsed: list[int]  # Runs of this worker's agents whose lease has lapsed.
    expired_cancels: list[int]  # Cancels whose run never arrived.
    to_close: list[int]  # Cancelled runs of other agents, which any worker may end.


class DueQuery:
    """The query for all that is due. A worker asks often, so it builds the statement once."""

    def __init__(self, agents: Collection[str]) -> None:
        served = _runs.agent.in_(list(agents)) & leases.IS_READABLE
        self._statement = union_all(
            _run_out("to_wake", has_status(Status.WAITING)),
            _run_out("lapsed", has_status(Status.RUNNING) & served),
            _run_out("expired_cancels", has_status(Status.EXPECTED)),
            leases.CANCELLED_AND_UNOWNED.add_columns(_need("to_close")).where(~served),
        )

    async def read(self, connection: AsyncConnection) -> Due:
        ids: dict[str, list[int]] = defaultdict(list)
        for row in await connection.execute(self._statement):
            ids[row.need].append(row.id)
        return Due(
            to_wake=ids["to_wake"],
            lapsed=ids["lapsed"],
            expired_cancels=ids["expired_cancels"],
            to_close=ids["to_close"],
        )


async def wake(connection: AsyncConnection, ids: Collection[int]) -> None:
    """Queue those of these runs that still wait for a time that has come, unless locked."""
    await leases.wake(connection, _still_due(connection, ids), skip_locked=True)


async def drop_expired_cancels(connection: AsyncConnection, ids: Collection[int]) -> None:
    """Delete those of these early cancels that are still there."""
    await runs.remove_expected(connection, _still_due(connection, ids))


def _still_due(connection: AsyncConnection, ids: Collection[int]) -> ColumnElement[bool]:
    return among(connection, _runs.id, ids) & _HAS_RUN_OUT


def _run_out(need: str, which: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    """Return a query for the first timers of one kind to have run out."""
    first = select(_runs.id, _need(need)).where(which, _HAS_RUN_OUT)
    # A part of a UNION can have a LIMIT of its own only as a subquery.
    return select(first.order_by(_runs.wake_at).limit(BATCH).subquery())


def _need(name: str) -> ColumnElement[str]:
    """Return a column that says which attribute of `Due` a row belongs in."""
    return literal_column(f"'{name}'").label("need")
