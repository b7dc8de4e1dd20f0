"""Taking erased turns out of a session that goes on.

A session's history only points at journals, so it needs no change. But its state, the state that
later turns started from, and their summaries are copies that runkeel made. Removing those is the
one case in which a journal is rewritten, and never while a worker holds it.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass, field

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import (
    Entry,
    ModelCallReserved,
    ModelReplied,
    RunStarted,
    StateOpened,
    ToolFinished,
    decode_page,
    encode_page,
)
from runkeel.core.jsontext import Json, dumps
from runkeel.core.run import fold
from runkeel.store import tables
from runkeel.store.journal import read
from runkeel.store.sessions import Session
from runkeel.store.tables import journal, runs

_SUMMARY = "[The summary was erased.]"


@dataclass
class Rollback:
    """The fields that erased turns changed, each with the value that it had before."""

    values: Json = field(default_factory=dict)
    shapes: set[str | None] = field(default_factory=set)
    blind: bool = False  # A turn was purged, so what it changed is not known.
    seen: bool = False  # Whether later turns saw any of the erased ones.

    def learn(self, entries: list[Entry]) -> None:
        run = fold(entries)
        if entries and (run.dry_run or not run.started):
            return
        self.seen, self.blind = True, self.blind or not entries
        state: Json = {}
        shape = None
        for entry in entries:
            if isinstance(entry, RunStarted | StateOpened):
                state, shape = entry.state or {}, entry.shape
            elif isinstance(entry, ToolFinished) and entry.state:
                self.values = {name: state.get(name) for name in entry.state} | self.values
                self.shapes.add(shape)

    def applies_to(self, shape: str | None) -> bool:
        """Under another schema the values may have moved to any field, so all the state goes."""
        return not self.blind and self.shapes <= {shape}

    def undo(self, state: Json | None) -> Json | None:
        return state and {name: self.values.get(name, value) for name, value in state.items()}


async def withdraw(connection: AsyncConnection, session: Session, erased: Collection[int]) -> bool:
    """Remove the copies of some finished turns. False if a later turn has to stop executing first.

    The caller holds the session's lock.
    """
    later = select(runs.c.id, runs.c.status, runs.c.erased).where(session.runs)
    later = later.where(runs.c.id >= min(erased)).order_by(runs.c.id).with_for_update()
    turns = (await connection.execute(later)).all()
    if any(turn.status == "running" for turn in turns):
        return False
    rollback = Rollback()
    for turn in turns:
        if turn.id in erased:
            rollback.learn(await read(connection, turn.id))
        elif rollback.seen and not turn.erased:
            await _rewrite(connection, turn.id, rollback)
    kept = (await connection.execute(select(tables.sessions).where(session.row))).one()
    values: Json = {"state": None, "shape": None}
    if kept.state and rollback.applies_to(kept.shape):
        values = {"state": dumps(rollback.undo(json.loads(kept.state)))}
    await connection.execute(update(tables.sessions).where(session.row).values(values))
    return True


async def _rewrite(connection: AsyncConnection, run: int, rollback: Rollback) -> None:
    pages = select(journal).where(journal.c.run == run).order_by(journal.c.position)
    known, summarising = True, False
    for row in (await connection.execute(pages)).all():
        entries = decode_page(row.page)
        before = encode_page(entries)
        for entry in entries:
            match entry:
                case RunStarted() | StateOpened() if entry.state:
                    known = rollback.applies_to(entry.shape)
                    # With no shape, an open run opens its state again, from the defaults.
                    entry.state = (rollback.undo(entry.state) if known else None) or {}
                    entry.shape = entry.shape if known else ""
                case ToolFinished():
                    entry.state = rollback.undo(entry.state) if known else None
                case ModelCallReserved():
                    summarising = entry.summarises is not None
                case ModelReplied() if summarising:
                    entry.text, entry.extra = _SUMMARY, None
        if (page := encode_page(entries)) != before:
            here = (journal.c.run == run) & (journal.c.position == row.position)
            await connection.execute(update(journal).where(here).values(page=page))
