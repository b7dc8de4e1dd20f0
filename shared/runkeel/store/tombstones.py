"""Removing finished runs' content, for an erasure or for retention.

What stays is a tombstone: the run's row, its charges and its business keys, which idempotency and
budgets still need.
"""

import json
from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Delete, Update, delete, select, text, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import dumps
from runkeel.store import reused_keys, sessions, tables, uploads
from runkeel.store.clock import NOW
from runkeel.store.dialects import among
from runkeel.store.rows import RunRow, fetch_all, shown_hash
from runkeel.store.runs import SELECT_RUNS
from runkeel.store.sessions import Session
from runkeel.store.tables import damaged_pages, files, journal, keys, runs, signals, waits

ERASED = "erased"
BATCH = 50  # Root runs in one transaction.

# What a later call with the same business key is told.
RESULT_NOT_KEPT = "This was already done. Its result is no longer kept."
_KEY_RESULT = dumps(RESULT_NOT_KEPT)


async def bury_older(connection: AsyncConnection, age: int) -> int:
    """Bury one batch of the root runs that ended over `age` microseconds ago. Return how many."""
    oldest = (
        select(runs.c.id)
        # As text, so that the partial index is seen to fit.
        .where(text("finished_at IS NOT NULL AND NOT erased"))
        .where(runs.c.finished_at < NOW - age, runs.c.parent.is_(None))
        .order_by(runs.c.finished_at)
        .limit(BATCH)
    )
    # Two workers may choose the same runs. The second then finds nothing to remove.
    roots = await lock(connection, (await connection.scalars(oldest)).all())
    if roots:
        await bury(connection, await with_children(connection, roots))
    return len(roots)


async def lock(connection: AsyncConnection, ids: Sequence[int]) -> list[RunRow]:
    """Lock root runs and their sessions, so that no turn starts and no retry copies a journal."""
    query = SELECT_RUNS.where(among(connection, runs.c.id, ids)).order_by(runs.c.id)
    locked_sessions = sessions_of(await fetch_all(connection, RunRow, query))
    for session in locked_sessions:
        await sessions.lock(connection, session)
    roots = await fetch_all(connection, RunRow, query.with_for_update())
    # If another worker has just closed a session, locking it has made its row again.
    for session in set(locked_sessions) - set(sessions_of(roots)):
        await _close_if_empty(connection, session)
    return roots


def sessions_of(rows: Sequence[RunRow]) -> list[Session]:
    """Return the sessions that these runs are turns of, in the order in which to lock them."""
    return sorted({Session(run.tenant, run.session_id) for run in rows if run.session_id})


async def with_children(connection: AsyncConnection, roots: Sequence[RunRow]) -> list[RunRow]:
    """Return finished root runs and all their children, which ended before them."""
    below_them = among(connection, runs.c.root, [root.id for root in roots])
    children = SELECT_RUNS.where(runs.c.root.is_not(None), below_them)
    return [*roots, *await fetch_all(connection, RunRow, children)]


async def bury(
    connection: AsyncConnection, rows: Sequence[RunRow], *, is_erasure: bool = False
) -> Counter[str]:
    """Turn locked runs into tombstones, and count what went."""

    async def count(statement: Delete | Update) -> int:
        return (await connection.execute(statement)).rowcount

    ids = [run.id for run in rows]
    counts = Counter(runs=sum(not run.erased for run in rows))
    await _strip_unknown_outcomes(connection, ids)
    for table in (journal, damaged_pages, signals, tables.search_entries):
        await connection.execute(delete(table).where(among(connection, table.c.run, ids)))
    counts["waits"] = await count(
        delete(waits).where(among(connection, waits.c.run, ids), waits.c.verdict.is_not(None))
    )
    # Only now, since a console that is adding one holds a lock on its wait.
    sent = tables.sent_decisions
    await connection.execute(delete(sent).where(among(connection, sent.c.run, ids)))
    counts["files"] = await count(delete(files).where(among(connection, files.c.run, ids)))
    counts["files"] += await uploads.release(connection, ids, even_if_recent=is_erasure)
    counts["results"] = await count(
        update(keys)
        .where(among(connection, keys.c.run, ids), keys.c.result != _KEY_RESULT)
        .values(result=_KEY_RESULT)
    )
    update_them = update(runs).where(among(connection, runs.c.id, ids))
    await connection.execute(update_them.values(erased=True, pending_in=None, what_if_session=None))
    # While a session lives, an erasure by data subject has to be able to find its state, and it
    # has to be known whose turns that state came from.
    await connection.execute(
        update_them.where(runs.c.session_id.is_(None)).values(data_subject=None, requested_by=None)
    )
    for session in sessions_of(rows):
        if is_erasure:
            await reused_keys.forget_turns(connection, session, ids)
        counts["sessions"] += await _close_if_empty(connection, session)
    return counts


async def _strip_unknown_outcomes(connection: AsyncConnection, ids: Sequence[int]) -> None:
    """Take the content out of unknown outcomes, the only waits that outlive a run.

    The rows have to stay, or their business keys could never be resolved.
    """
    still_open = select(waits.c.id, waits.c.details).where(
        among(connection, waits.c.run, ids), waits.c.verdict.is_(None)
    )
    for wait in (await connection.execute(still_open)).all():
        details = json.loads(wait.details)
        remainder = {
            "tool": details.get("tool"),
            "arguments_hash": shown_hash(details),  # A signed `resolve` is bound to it.
            "approvers": details.get("approvers"),
            "reason": ERASED,
        }
        await connection.execute(
            update(waits).where(waits.c.id == wait.id).values(details=dumps(remainder))
        )


async def _close_if_empty(connection: AsyncConnection, session: Session) -> bool:
    """Delete a session if all of its turns are tombstones, and return whether they were."""
    # From the newest, because retention leaves ever more tombstones at the other end.
    kept = select(runs.c.id).where(session.runs, ~runs.c.erased).order_by(runs.c.id.desc())
    if await connection.scalar(kept.limit(1)) is not None:
        return False
    await connection.execute(delete(tables.sessions).where(session.row))
    await reused_keys.forget_session(connection, session)
    await connection.execute(
        update(runs)
        .where(session.runs)
        .values(session_id=None, data_subject=None, requested_by=None)
    )
    return True
