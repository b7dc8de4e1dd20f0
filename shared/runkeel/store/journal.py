"""Reading journals, and the fenced append that is the only way to add to one."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import Entry, RunRequested, RunStarted, decode_page
from runkeel.core.run import Run, fold
from runkeel.core.status import FINISHED
from runkeel.core.transcript import Transcript
from runkeel.store import outbox
from runkeel.store.budgets import Movement
from runkeel.store.bulk import Columns
from runkeel.store.database import among, is_sqlite
from runkeel.store.outbox import OutboxEvent
from runkeel.store.tables import charges, journal, runs

Write = Callable[[AsyncConnection], Awaitable[object]]


class Charge(NamedTuple):
    at: int
    run: int
    tenant: str
    agent: str
    model: str
    steps: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost: int | None
    estimated: bool


@dataclass(slots=True)
class Changes:
    """What some entries change outside the journal, in the same commit."""

    events: list[OutboxEvent] = field(default_factory=list)
    charges: list[Charge] = field(default_factory=list)
    movements: list[Movement] = field(default_factory=list)
    locks: list[Write] = field(default_factory=list)  # Taken before the run's own row.
    writes: list[Write] = field(default_factory=list)

    def __add__(self, later: "Changes") -> "Changes":
        return Changes(*(getattr(self, name) + getattr(later, name) for name in self.__slots__))


@dataclass(slots=True)
class Append:
    id: int
    epoch: int
    position: int
    signals: int | None  # Refused unless this is the run's count of signals.
    page: str
    changes: Changes
    steps: int
    cost: int | None
    progress: bool = False
    status: str = "running"
    waiting_on: str | None = None
    wake_at: int | None = None
    finished_at: int | None = None
    code: str | None = None


_A = Columns(
    "a", 1, id="int8", epoch="int4", position="int4", signals="int4", page="text", steps="int4",
    cost="int8", progress="bool", status="text", waiting_on="text", wake_at="int8",
    finished_at="int8", code="text",
)  # fmt: skip
_C = Columns(
    "c", _A.next_parameter, at="int8", run="int8", tenant="text", agent="text", model="text",
    steps="int4", input_tokens="int8", cached_tokens="int8", output_tokens="int8", cost="int8",
    estimated="bool",
)  # fmt: skip
_E = Columns(
    "e", _C.next_parameter, run="int8", name="text", key="text", reply_to="text", body="text",
    created_at="int8",
)  # fmt: skip

_APPEND = f"""
WITH fenced AS (
    UPDATE runkeel_runs r SET
        position = r.position + 1, steps = a.steps, cost = a.cost, status = a.status,
        waiting_on = a.waiting_on, finished_at = a.finished_at, code = a.code,
        wake_at = CASE WHEN a.status = 'running' THEN r.wake_at ELSE a.wake_at END,
        crashes = CASE WHEN a.progress THEN 0 ELSE r.crashes END,
        alone = r.alone AND NOT a.progress
    FROM {_A}
    WHERE r.id = a.id AND r.epoch = a.epoch AND r.position = a.position
        AND (a.signals IS NULL OR a.signals = r.signals)
    RETURNING a.id, a.position, a.epoch, a.page
), paged AS (
    INSERT INTO runkeel_journal (run, position, epoch, page) SELECT * FROM fenced
), charged AS (
    INSERT INTO runkeel_charges ({", ".join(_C.names)})
    SELECT {", ".join(_C.names)} FROM {_C} WHERE run IN (SELECT id FROM fenced)
), posted AS (
    INSERT INTO runkeel_outbox (name, key, reply_to, body, created_at)
    SELECT name, key, reply_to, body, created_at FROM {_E}
    WHERE run IN (SELECT id FROM fenced) ORDER BY n
)
SELECT id FROM fenced
"""


async def append(connection: AsyncConnection, appends: Sequence[Append]) -> set[int]:
    """Add each page whose fence holds, with its charges and events. Returns those runs."""
    if is_sqlite(connection):
        return await _append_on_sqlite(connection, appends)
    values = (
        *_A.arrays(sorted(appends, key=lambda each: each.id)),  # The order of locks.
        *_C.arrays([charge for each in appends for charge in each.changes.charges]),
        *_E.arrays([event for each in appends for event in each.changes.events]),
    )
    return set((await connection.exec_driver_sql(_APPEND, values)).scalars())


async def _append_on_sqlite(connection: AsyncConnection, appends: Sequence[Append]) -> set[int]:
    # The transaction holds the only write lock, so what it reads stays true.
    query = select(runs).where(runs.c.id.in_([each.id for each in appends]))
    rows = {row.id: row for row in await connection.execute(query)}
    fenced = [
        each
        for each in appends
        if (row := rows.get(each.id))
        and (row.epoch, row.position) == (each.epoch, each.position)
        and each.signals in (None, row.signals)
    ]
    if not fenced:
        return set()
    copied = ("steps", "cost", "status", "waiting_on", "finished_at", "code")
    await connection.execute(
        update(runs).where(runs.c.id == bindparam("row")),
        [
            {name: getattr(each, name) for name in copied}
            | {
                "row": each.id,
                "position": each.position + 1,
                "wake_at": rows[each.id].wake_at if each.status == "running" else each.wake_at,
                "crashes": 0 if each.progress else rows[each.id].crashes,
                "alone": rows[each.id].alone and not each.progress,
            }
            for each in fenced
        ],
    )
    pages = [
        {"run": a.id, "position": a.position, "epoch": a.epoch, "page": a.page} for a in fenced
    ]
    await connection.execute(insert(journal), pages)
    if spent := [charge._asdict() for each in fenced for charge in each.changes.charges]:
        await connection.execute(insert(charges), spent)
    await outbox.add(connection, *(event for each in fenced for event in each.changes.events))
    return {each.id for each in fenced}


async def commit_status(connection: AsyncConnection, refused: Append) -> str:
    """Why an append did not go through now: it had `landed` before, or is `lost`, or `unread`."""
    # The lock waits for a commit of ours that the server may still be working on.
    locked = select(runs.c.epoch, runs.c.status).where(runs.c.id == refused.id).with_for_update()
    row = (await connection.execute(locked)).one()
    here = (journal.c.run == refused.id) & (journal.c.position == refused.position)
    if await connection.scalar(select(journal.c.epoch).where(here)) == refused.epoch:
        return "landed"
    return "lost" if row.epoch != refused.epoch or row.status in FINISHED else "unread"


_PAGES = (
    select(journal.c.page).where(journal.c.run == bindparam("run")).order_by(journal.c.position)
)


async def read(connection: AsyncConnection, run: int) -> list[Entry]:
    pages = await connection.scalars(_PAGES, {"run": run})
    return [entry for page in pages for entry in decode_page(page)]


async def first_entry(connection: AsyncConnection, run: int) -> RunRequested | None:
    page = await connection.scalar(_PAGES.limit(1), {"run": run})
    first = decode_page(page)[0] if page else None
    return first if isinstance(first, RunRequested) else None


async def read_history(connection: AsyncConnection, history: list[list[int]] | None) -> Transcript:
    """The conversation that a session's earlier runs left."""
    transcript = Transcript()
    if history:
        wanted = among(connection, journal.c.run, [run for run, _ in history])
        query = select(journal.c.run, journal.c.page).where(wanted).order_by(journal.c.position)
        entries: dict[int, list[Entry]] = {run: [] for run, _ in history}
        for row in await connection.execute(query):
            entries[row.run] += decode_page(row.page)
        for turn in entries.values():
            fold(turn, transcript)
    return transcript


async def load(connection: AsyncConnection, run: int) -> Run:
    """A run's state, with its session's earlier messages."""
    entries = await read(connection, run)
    history = next((entry.history for entry in entries if isinstance(entry, RunStarted)), None)
    return fold(entries, await read_history(connection, history))
