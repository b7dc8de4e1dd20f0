"""Removing finished runs' content, for an erasure or for retention.

What stays is what idempotency and budgets need: the run's row, its charges and its business keys.
"""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, delete, exists, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import digest, dumps
from runkeel.store import sessions, tables
from runkeel.store.database import among
from runkeel.store.sessions import Session
from runkeel.store.tables import files, journal, keys, runs, signals, waits

ERASED = "erased"
BATCH = 50  # Root runs in one transaction.

# What a later call with the same business key is told.
_KEY_RESULT = dumps("This was already done. Its result is no longer kept.")
_STILL_SHOWN = ("tool", "arguments_hash", "approvers")

Rows = Sequence[Row[*tuple[Any, ...]]]


async def lock(connection: AsyncConnection, ids: Sequence[int]) -> Rows:
    """Lock root runs and their sessions, so that no turn starts and no retry copies a journal."""
    query = select(runs).where(among(connection, runs.c.id, ids)).order_by(runs.c.id)
    named = sessions_of((await connection.execute(query)).all())
    for session in named:
        await sessions.lock(connection, session)
    rows = (await connection.execute(query.with_for_update())).all()
    # If another worker has just closed a session, locking it has made its row again.
    for session in set(named) - set(sessions_of(rows)):
        await _close_if_empty(connection, session)
    return rows


def sessions_of(rows: Rows) -> list[Session]:
    return sorted({Session(row.tenant, row.session_id) for row in rows if row.session_id})


async def with_children(connection: AsyncConnection, roots: Rows) -> Rows:
    """A child ends before its parent, so all of these have finished."""
    below = among(connection, runs.c.root, [root.id for root in roots])
    return [*roots, *await connection.execute(select(runs).where(runs.c.root.is_not(None), below))]


async def bury(connection: AsyncConnection, rows: Rows) -> Counter[str]:
    """Turn locked runs into tombstones, and count what went."""
    ids = [row.id for row in rows]
    counts = Counter(runs=sum(not row.erased for row in rows))
    await _strip_unknown_outcomes(connection, ids)
    for table in (journal, signals):
        await connection.execute(delete(table).where(among(connection, table.c.run, ids)))
    settled = waits.c.verdict.is_not(None)
    held = among(connection, keys.c.run, ids) & (keys.c.result != _KEY_RESULT)
    for name, statement in (
        ("waits", delete(waits).where(among(connection, waits.c.run, ids), settled)),
        ("files", delete(files).where(among(connection, files.c.run, ids))),
        ("results", update(keys).where(held).values(result=_KEY_RESULT)),
    ):
        counts[name] = (await connection.execute(statement)).rowcount
    buried = update(runs).where(among(connection, runs.c.id, ids))
    await connection.execute(buried.values(erased=True))
    # While a session lives, an erasure by data subject has to be able to find its state.
    await connection.execute(buried.where(runs.c.session_id.is_(None)).values(data_subject=None))
    for session in sessions_of(rows):
        counts["sessions"] += await _close_if_empty(connection, session)
    return counts


async def _strip_unknown_outcomes(connection: AsyncConnection, ids: list[int]) -> None:
    """The only waits that outlive a run. They stay, or their keys could never be resolved."""
    query = select(waits).where(among(connection, waits.c.run, ids), waits.c.verdict.is_(None))
    for wait in (await connection.execute(query)).all():
        shown = json.loads(wait.details)
        if "arguments" in shown:  # A signed `resolve` is bound to their hash.
            shown["arguments_hash"] = digest(shown["arguments"])
        details = dumps({name: shown.get(name) for name in _STILL_SHOWN} | {"reason": ERASED})
        await connection.execute(update(waits).where(waits.c.id == wait.id).values(details=details))


async def _close_if_empty(connection: AsyncConnection, session: Session) -> bool:
    if await connection.scalar(select(exists().where(session.runs, ~runs.c.erased))):
        return False
    await connection.execute(delete(tables.sessions).where(session.row))
    unnamed = update(runs).where(session.runs).values(session_id=None, data_subject=None)
    await connection.execute(unnamed)
    return True
