"""Erasures: the record of each, and the runs that it has yet to erase."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Row, delete, exists, func, literal, select, tuple_, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import RunStopping
from runkeel.core.jsontext import Json, dumps
from runkeel.store import redaction, signals, tombstones, turns
from runkeel.store.clock import NOW
from runkeel.store.database import among, is_sqlite, upsert
from runkeel.store.tables import dead_letters, erasing, erasures, runs
from runkeel.store.tombstones import Rows

COUNTED = ("runs", "sessions", "waits", "files", "results", "events", "dead_letters")
_STOP_BATCH = 200


async def create(connection: AsyncConnection, identity: str, by: str | None) -> int | None:
    """None if this command was taken before."""
    values = {"identity": identity, "by": by, "counts": "{}", "asked_at": NOW}
    statement = upsert(connection, erasures).values(values).on_conflict_do_nothing()
    made: int | None = await connection.scalar(statement.returning(erasures.c.id))
    return made


async def find(connection: AsyncConnection, identity: str) -> Row[Any]:
    return (await connection.execute(select(erasures).where(erasures.c.identity == identity))).one()


async def unfinished(connection: AsyncConnection) -> Sequence[int]:
    query = select(erasures.c.id).where(erasures.c.finished_at.is_(None)).order_by(erasures.c.id)
    return (await connection.scalars(query)).all()


async def take(connection: AsyncConnection, erasure: int) -> Row[Any] | None:
    """None if it is finished, or another worker is at it."""
    query = select(erasures).where(erasures.c.id == erasure, erasures.c.finished_at.is_(None))
    return (await connection.execute(query.with_for_update(skip_locked=True))).first()


async def save(connection: AsyncConnection, erasure: int, **values: Any) -> None:
    await connection.execute(update(erasures).where(erasures.c.id == erasure).values(values))


async def include(connection: AsyncConnection, erasure: int, which: ColumnElement[bool]) -> None:
    roots = select(literal(erasure), runs.c.id).where(which, runs.c.parent.is_(None))
    statement = upsert(connection, erasing).from_select(["erasure", "run"], roots)
    await connection.execute(statement.on_conflict_do_nothing())


async def has_runs(connection: AsyncConnection, erasure: int) -> bool:
    return bool(await connection.scalar(select(exists().where(erasing.c.erasure == erasure))))


async def advance(connection: AsyncConnection, erasure: int) -> Counter[str]:
    """Erase one batch of the runs that have ended, and tell open ones to stop."""
    mine = select(runs.c.id).join(erasing, erasing.c.run == runs.c.id)
    mine = mine.where(erasing.c.erasure == erasure)
    # The newest go first, so that a session's later turns are not rewritten and then erased.
    ended = mine.where(runs.c.finished_at.is_not(None)).order_by(erasing.c.run.desc())
    counts: Counter[str] = Counter()
    if batch := (await connection.scalars(ended.limit(tombstones.BATCH))).all():
        counts = await _erase(connection, erasure, await tombstones.lock(connection, batch))
    going = mine.where(runs.c.finished_at.is_(None), ~runs.c.cancelled).order_by(erasing.c.run)
    for run in (await connection.scalars(going.limit(_STOP_BATCH))).all():
        stop = RunStopping(code="cancelled", message="the run is being erased")
        await signals.send(connection, runs.c.id == run, stop)
    return counts


async def _erase(connection: AsyncConnection, erasure: int, roots: Rows) -> Counter[str]:
    for root in roots:
        if root.retried_as:  # It has a copy of the journal.
            copy = (runs.c.run_id == root.retried_as) & (runs.c.tenant == root.tenant)
            await include(connection, erasure, copy)
    tree = await tombstones.with_children(connection, roots)
    if await redaction.in_flight(connection, _keys(tree)):
        return Counter()
    for session in tombstones.sessions_of(roots):
        ours = {root.id for root in roots if (root.tenant, root.session_id) == session}
        if not await turns.withdraw(connection, session, ours):
            tree = [row for row in tree if (row.root or row.id) not in ours]
    if not tree:
        return Counter()
    ids = [row.id for row in tree]
    counts = await tombstones.bury(connection, tree)
    unnamed = update(runs).values(session_id=None, data_subject=None)
    await connection.execute(unnamed.where(among(connection, runs.c.id, ids)))
    counts["events"] = await redaction.redact(connection, _keys(tree))
    names = [(row.tenant, row.run_id) for row in tree]
    about = tuple_(dead_letters.c.tenant, dead_letters.c.run_id).in_(names)
    counts["dead_letters"] = (await connection.execute(delete(dead_letters).where(about))).rowcount
    done = (erasing.c.erasure == erasure) & among(connection, erasing.c.run, ids)
    await connection.execute(delete(erasing).where(done))
    return counts


async def drop_dead_letters(connection: AsyncConnection, tenant: str, target: Json) -> list[str]:
    """Remove the refused commands that name the target. Returns the keys of their events."""
    [(field, value)] = target.items()
    named = (dead_letters.c.tenant == tenant) & (dead_letters.c[field] == value)
    if field == "run_id":  # A refused `erase` is no sign that there was such a run.
        named &= dead_letters.c.command != "erase"
    # A command that could not be parsed names nobody, so its bytes are searched.
    body, quoted = dead_letters.c.body, dumps(value).encode()
    position = (func.instr if is_sqlite(connection) else func.pg_catalog.position)(body, quoted)
    unread = dead_letters.c.run_id.is_(None) & dead_letters.c[field].is_(None) & (position > 0)
    unread &= dead_letters.c.tenant.in_((tenant, "default"))
    gone = delete(dead_letters).where(named | unread)
    rows = await connection.execute(gone.returning(dead_letters.c.tenant, dead_letters.c.run_id))
    return _keys(rows.all())


def _keys(rows: Rows) -> list[str]:
    return [f"{row.tenant}/{row.run_id or ''}" for row in rows]
