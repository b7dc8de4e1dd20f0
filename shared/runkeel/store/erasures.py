"""Erasures: the record of each, and the runs that it has yet to erase.

An erasure lists its root runs when it is accepted. `advance` then erases those that have ended, and
`stop_open` cancels the others, each a batch at a time, until none is left.
"""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Select, delete, exists, func, literal, select, tuple_, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import RunStopping
from runkeel.core.jsontext import Json, dumps
from runkeel.core.status import Status
from runkeel.store import completions, redaction, signals, tombstones, turns, what_ifs
from runkeel.store.clock import NOW
from runkeel.store.dialects import among, dialect_of, upsert
from runkeel.store.rows import ErasureRow, RunRow, columns_of, fetch_all, fetch_first
from runkeel.store.tables import dead_letters, erasing, erasures, runs

# What `data.erased` reports a count of.
COUNTED = ("runs", "sessions", "waits", "files", "results", "events", "dead_letters")

_STOP_BATCH = 200
_SELECT = select(*columns_of(ErasureRow, erasures))
_UNFINISHED = erasures.c.finished_at.is_(None)


@dataclass(frozen=True, slots=True)
class Echo:
    """What an erasure has to remember of its command until it is finished."""

    ids: Json  # The command's ids, which `data.erased` repeats.
    refused: list[str]  # The keys of the events about refused commands, which it has to redact.


def echo_of(erasure: ErasureRow) -> Echo:
    """Return what an unfinished erasure remembers of its command."""
    assert erasure.echo is not None
    return Echo(**json.loads(erasure.echo))


def counts_of(erasure: ErasureRow) -> Counter[str]:
    """Return how much an erasure has removed so far, by the names in `COUNTED`."""
    return Counter(json.loads(erasure.counts))


async def create(connection: AsyncConnection, identity: str, by: str | None) -> int | None:
    """Record a new erasure and return its number, or None if this command was taken before."""
    erasure: int | None = await connection.scalar(
        upsert(connection, erasures)
        .values(identity=identity, by=by, counts="{}", asked_at=NOW)
        .on_conflict_do_nothing()
        .returning(erasures.c.id)
    )
    return erasure


async def find(connection: AsyncConnection, identity: str) -> ErasureRow:
    """Return the erasure of a command that `create` found to be taken."""
    query = _SELECT.where(erasures.c.identity == identity)
    [erasure] = await fetch_all(connection, ErasureRow, query)
    return erasure


async def unfinished(connection: AsyncConnection) -> Sequence[int]:
    """Return the numbers of the erasures that are under way, oldest first."""
    query = select(erasures.c.id).where(_UNFINISHED).order_by(erasures.c.id)
    return (await connection.scalars(query)).all()


async def unfinished_since(connection: AsyncConnection) -> int | None:
    """Return when the oldest erasure that is still under way was asked for."""
    query = select(func.min(erasures.c.asked_at)).where(_UNFINISHED)
    asked_at: int | None = await connection.scalar(query)
    return asked_at


async def take(connection: AsyncConnection, erasure: int) -> ErasureRow | None:
    """Lock an erasure. Return None if it is finished, or if another worker has it locked."""
    query = _SELECT.where(erasures.c.id == erasure, _UNFINISHED).with_for_update(skip_locked=True)
    return await fetch_first(connection, ErasureRow, query)


async def save_progress(
    connection: AsyncConnection, erasure: int, counts: Counter[str], echo: Echo | None = None
) -> None:
    """Store all that an erasure has removed so far and, when it is accepted, its echo."""
    statement = update(erasures).where(erasures.c.id == erasure).values(counts=dumps(counts))
    if echo is not None:
        statement = statement.values(echo=dumps(asdict(echo)))
    await connection.execute(statement)


async def finish(connection: AsyncConnection, erasure: int, at: int) -> None:
    """Mark an erasure as done, and forget the ids that its command named."""
    await connection.execute(
        update(erasures).where(erasures.c.id == erasure).values(echo=None, finished_at=at)
    )


async def include(
    connection: AsyncConnection, erasure: int, tenant: str, field: str, values: Collection[str]
) -> None:
    """Add to an erasure the tenant's root runs that have one of these values in a field.

    The field is `run_id`, `session_id`, `what_if_session` or `data_subject`.
    """
    roots = select(literal(erasure), runs.c.id).where(
        runs.c.tenant == tenant,
        runs.c[field].in_(values),
        runs.c.status != Status.EXPECTED,
        runs.c.parent.is_(None),
    )
    statement = upsert(connection, erasing).from_select(["erasure", "run"], roots)
    await connection.execute(statement.on_conflict_do_nothing())


async def has_runs(connection: AsyncConnection, erasure: int) -> bool:
    """Return whether an erasure has runs left to erase."""
    return bool(await connection.scalar(select(exists().where(erasing.c.erasure == erasure))))


async def advance(connection: AsyncConnection, erasure: int) -> Counter[str]:
    """Erase one batch of the runs that have ended, and count what went."""
    # The newest go first, so that a session's later turns are not rewritten and then erased.
    ended = _included(erasure).where(runs.c.finished_at.is_not(None)).order_by(erasing.c.run.desc())
    batch = (await connection.scalars(ended.limit(tombstones.BATCH))).all()
    if not batch:
        return Counter()
    return await _erase(connection, erasure, await tombstones.lock(connection, batch))


async def stop_open(connection: AsyncConnection, erasure: int) -> list[int]:
    """Cancel one batch of the runs that are still open. Return their rows and their children's."""
    to_stop = _included(erasure).where(runs.c.finished_at.is_(None), ~runs.c.cancelled)
    stopped = []
    for run in (await connection.scalars(to_stop.order_by(erasing.c.run).limit(_STOP_BATCH))).all():
        stop = RunStopping(code="cancelled", message="the run is being erased")
        stopped += await signals.cancel(connection, run, stop)
    return stopped


def _included(erasure: int) -> Select[Any]:
    """Return the query for the root runs that an erasure has yet to erase."""
    listed = select(runs.c.id).join(erasing, erasing.c.run == runs.c.id)
    return listed.where(erasing.c.erasure == erasure)


async def drop_dead_letters(
    connection: AsyncConnection, tenant: str, field: str, value: str
) -> list[str]:
    """Remove the refused commands that have this value in a field. Return their events' keys."""
    names_it = (dead_letters.c.tenant == tenant) & (dead_letters.c[field] == value)
    if field == "run_id":  # A refused `erase` is no sign that there was such a run.
        names_it &= dead_letters.c.command != "erase"
    # A command that could not be parsed names nobody, so its bytes are searched.
    mentions_it = (
        dead_letters.c.run_id.is_(None)
        & dead_letters.c[field].is_(None)
        & dialect_of(connection).contains_bytes(dead_letters.c.body, dumps(value).encode())
        & dead_letters.c.tenant.in_((tenant, "default"))
    )
    removed = await connection.execute(
        delete(dead_letters)
        .where(names_it | mentions_it)
        .returning(dead_letters.c.tenant, dead_letters.c.run_id)
    )
    return [_event_key(letter.tenant, letter.run_id) for letter in removed]


async def _erase(
    connection: AsyncConnection, erasure: int, roots: Sequence[RunRow]
) -> Counter[str]:
    """Erase locked, finished root runs and their children, apart from any that have to wait."""
    for root in roots:
        if root.retried_as:  # The retry has a copy of the journal.
            await include(connection, erasure, root.tenant, "run_id", [root.retried_as])
    family = await tombstones.with_children(connection, roots)
    if await redaction.in_flight(connection, _event_keys(family)):
        return Counter()
    held_back = await _withdraw_turns(connection, roots)
    # Only now, with the later turns locked, can no other what-if be made from what is to go.
    copies = await what_ifs.with_copies_from(connection, family)
    await include(connection, erasure, family[0].tenant, "run_id", copies)
    family = [run for run in family if (run.root or run.id) not in held_back]
    if not family:
        return Counter()

    ids = [run.id for run in family]
    unclaimed = await completions.erase_unclaimed(connection, family)
    counts = await tombstones.bury(connection, family, is_erasure=True)
    await connection.execute(
        update(runs)
        .where(among(connection, runs.c.id, ids))
        .values(session_id=None, data_subject=None, requested_by=None)
    )
    counts["events"] = await redaction.redact(connection, family[0].tenant, _event_keys(family))
    counts["dead_letters"] = unclaimed + await _drop_dead_letters_about(connection, family)
    await connection.execute(
        delete(erasing).where(erasing.c.erasure == erasure, among(connection, erasing.c.run, ids))
    )
    return counts


async def _withdraw_turns(connection: AsyncConnection, roots: Sequence[RunRow]) -> set[int]:
    """Take runs out of their sessions. Return those that must wait for a later turn to stop."""
    held_back: set[int] = set()
    for session in tombstones.sessions_of(roots):
        its_turns = {root.id for root in roots if (root.tenant, root.session_id) == session}
        if not await turns.withdraw(connection, session, its_turns):
            held_back |= its_turns
    return held_back


async def _drop_dead_letters_about(connection: AsyncConnection, erased: Sequence[RunRow]) -> int:
    names = [(run.tenant, run.run_id) for run in erased]
    about_them = tuple_(dead_letters.c.tenant, dead_letters.c.run_id).in_(names)
    return (await connection.execute(delete(dead_letters).where(about_them))).rowcount


def _event_keys(rows: Sequence[RunRow]) -> list[str]:
    return [_event_key(run.tenant, run.run_id) for run in rows]


def _event_key(tenant: str, run_id: str | None) -> str:
    """Return the key that the events about a run have in the outbox."""
    return f"{tenant}/{run_id or ''}"
