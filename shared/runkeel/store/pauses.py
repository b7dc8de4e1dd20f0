"""Operators' pauses, and the runs that wait for them. A pause keeps its row once it is resumed.

Neither a pause nor a resume touches any run. A run joins its pause's line when it comes to a call
that is covered, and `wake_some` empties the lines of pauses that have ended.
"""

import json
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, select, text, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import RunWaiting
from runkeel.core.jsontext import dumps
from runkeel.core.pauses import Target
from runkeel.messages.catalog import PauseCommand
from runkeel.store import leases, timers
from runkeel.store.clock import NOW
from runkeel.store.dialects import among, upsert
from runkeel.store.rows import columns_of, fetch_all, fetch_first
from runkeel.store.tables import pauses, runs

_pauses = pauses.c

# With one length, the lines of all pauses are one range of an index under any collation.
_DIGITS = 12
IS_IN_FORCE = _pauses.resumed_at.is_(None)


def line_of(row: int) -> str:
    """Return what a run's row says while it waits for the pause with this row."""
    return f"{RunWaiting.FOR_A_PAUSE}:{row:0{_DIGITS}}"


_NEXT_LINE = (
    "SELECT min(waiting_on) FROM runkeel_runs "
    f"WHERE waiting_on <= '{line_of(10**_DIGITS - 1)}' AND waiting_on >"
)
_OCCUPIED_LINES = text(f"""
WITH RECURSIVE lines(line) AS (
    {_NEXT_LINE} '{line_of(0)}'
    UNION ALL
    SELECT ({_NEXT_LINE} lines.line) FROM lines WHERE line IS NOT NULL
)
SELECT line FROM lines WHERE line IS NOT NULL
""")


def row_in(waiting_on: str | None) -> int | None:
    """Return the row of the pause that a run waits for, if it waits for one."""
    reason, _, row = (waiting_on or "").partition(":")
    return int(row) if reason == RunWaiting.FOR_A_PAUSE else None


@dataclass(frozen=True, slots=True)
class PauseRow:
    """One pause, in force or resumed."""

    id: int
    tenant: str
    pause_id: str
    agent: str | None
    agent_version: str | None
    tool: str | None
    paused_at: int
    paused_by: str
    reason: str | None  # JSON text, as is `resume_reason`.
    reply_tenant: str
    command_id: str | None
    confirmed_at: int | None
    resumed_at: int | None
    resumed_by: str | None
    resume_reason: str | None

    @property
    def target(self) -> Target:
        return Target(self.tenant, self.agent, self.agent_version, self.tool)


_COLUMNS = columns_of(PauseRow, pauses)
SELECT = select(*_COLUMNS)


def reason_in(stored: str | None) -> str | None:
    """Return a reason as it was given."""
    return None if stored is None else str(json.loads(stored))


async def create(connection: AsyncConnection, command: PauseCommand) -> bool:
    """Put a pause in force. Return False, with nothing done, if its id is taken."""
    statement = upsert(connection, pauses).values(
        tenant=command.paused_tenant,
        pause_id=command.pause_id,
        agent=command.agent,
        agent_version=command.agent_version,
        tool=command.tool,
        paused_at=NOW,
        paused_by=command.by,
        reason=dumps(command.reason) if command.reason else None,
        reply_tenant=command.tenant,
        command_id=command.command_id,
    )
    created = await connection.scalar(statement.on_conflict_do_nothing().returning(_pauses.id))
    return created is not None


async def find(connection: AsyncConnection, tenant: str, pause_id: str) -> PauseRow | None:
    return await fetch_first(connection, PauseRow, SELECT.where(_named(tenant, pause_id)))


async def lock(connection: AsyncConnection, tenant: str, pause_id: str) -> PauseRow | None:
    query = SELECT.where(_named(tenant, pause_id)).with_for_update()
    return await fetch_first(connection, PauseRow, query)


async def in_force(connection: AsyncConnection) -> list[PauseRow]:
    """Return the pauses that have not been resumed, oldest first."""
    return await fetch_all(connection, PauseRow, SELECT.where(IS_IN_FORCE).order_by(_pauses.id))


async def confirm(connection: AsyncConnection, row: int) -> PauseRow | None:
    """Record that every worker goes by a pause. Return it, or None if that was recorded before."""
    return await _change(connection, row, _pauses.confirmed_at.is_(None), confirmed_at=NOW)


async def resume(
    connection: AsyncConnection, row: int, *, by: str, reason: str | None
) -> PauseRow | None:
    """End a pause. Return it, or None if it had ended before."""
    stored = dumps(reason) if reason else None
    return await _change(
        connection, row, IS_IN_FORCE, resumed_at=NOW, resumed_by=by, resume_reason=stored
    )


async def occupied_lines(connection: AsyncConnection) -> list[str]:
    """Return the lines of pauses in which any run waits. It reads one run of each."""
    return list(await connection.scalars(_OCCUPIED_LINES))


async def wake_some(connection: AsyncConnection, line: str) -> bool:
    """Queue a batch of the runs in a line, other than locked ones. Return whether there was one."""
    some = select(runs.c.id).where(runs.c.waiting_on == line).limit(timers.BATCH)
    rows = (await connection.scalars(some.with_for_update(skip_locked=True))).all()
    await leases.wake(connection, among(connection, runs.c.id, rows))
    return bool(rows)


def _named(tenant: str, pause_id: str) -> ColumnElement[bool]:
    return (_pauses.tenant == tenant) & (_pauses.pause_id == pause_id)


async def _change(
    connection: AsyncConnection, row: int, condition: ColumnElement[bool], **values: Any
) -> PauseRow | None:
    statement = update(pauses).where(_pauses.id == row, condition).values(**values)
    return await fetch_first(connection, PauseRow, statement.returning(*_COLUMNS))
