"""Runs whose time has come: a wait is over, a deadline or a lease has passed, and the like."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, case, literal_column, select, union_all
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.status import Status
from runkeel.core.waits import ApprovalWait, QuestionWait
from runkeel.store import leases, runs, suspicion, tables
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
    to_close: list[int]  # Overdue runs, and cancelled runs of other agents. Any worker ends them.
    to_expire: list[int]  # Runs of other agents whose approval or question has run out of time.


class DueQuery:
    """The query for all that is due. A worker asks often, so it builds the statement once."""

    def __init__(self, agents: Collection[str], lease: int = 0) -> None:
        served = _runs.agent.in_(list(agents)) & leases.IS_READABLE
        may_take_over = served & suspicion.is_ripe_for_takeover(lease)
        awaits_a_person = _runs.waiting_on.in_([ApprovalWait.topic, QuestionWait.topic])
        after_waiting = case(
            (awaits_a_person & leases.IS_READABLE & ~served, _need("to_expire")),
            else_=_need("to_wake"),
        )
        overdue = leases.OVERDUE_AND_UNOWNED.add_columns(_need("to_close"))
        self._statement = union_all(
            _run_out(after_waiting.label("need"), has_status(Status.WAITING)),
            _run_out(_need("lapsed"), has_status(Status.RUNNING) & may_take_over),
            _run_out(_need("expired_cancels"), has_status(Status.EXPECTED)),
            select(overdue.order_by(_runs.deadline).limit(BATCH).subquery()),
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
            to_expire=ids["to_expire"],
        )


async def wake(connection: AsyncConnection, ids: Collection[int]) -> None:
    """Queue those of these runs that still wait for a time that has come, unless locked."""
    await leases.wake(connection, _still_due(connection, ids), skip_locked=True)


async def first_in_line(
    connection: AsyncConnection, line: str, agents: Collection[str], count: int
) -> list[int]:
    """Return the runs of these agents whose timers are first, of those that wait in a line."""
    in_line = (_runs.waiting_on == line) & _runs.agent.in_(list(agents)) & leases.IS_READABLE
    query = select(_runs.id).where(in_line).order_by(_runs.wake_at).limit(count)
    return list(await connection.scalars(query))


async def wake_from_line(connection: AsyncConnection, line: str, ids: Collection[int]) -> None:
    """Queue those of these runs that still wait in the line, unless locked."""
    still_in_line = among(connection, _runs.id, ids) & (_runs.waiting_on == line)
    await leases.wake(connection, still_in_line, skip_locked=True)


async def drop_expired_cancels(connection: AsyncConnection, ids: Collection[int]) -> None:
    """Delete those of these early cancels that are still there."""
    await runs.remove_expected(connection, _still_due(connection, ids))


def _still_due(connection: AsyncConnection, ids: Collection[int]) -> ColumnElement[bool]:
    return among(connection, _runs.id, ids) & _HAS_RUN_OUT


def _run_out(need: ColumnElement[str], which: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    """Return a query for the first timers of one kind to have run out."""
    first = select(_runs.id, need).where(which, _HAS_RUN_OUT)
    # A part of a UNION can have a LIMIT of its own only as a subquery.
    return select(first.order_by(_runs.wake_at).limit(BATCH).subquery())


def _need(name: str) -> ColumnElement[str]:
    """Return a column that says which attribute of `Due` a row belongs in."""
    return literal_column(f"'{name}'").label("need")
