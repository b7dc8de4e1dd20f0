"""Taking erased turns out of a session that goes on.

A session's history only points at journals, so it needs no change. But its state, the state that
later turns started from, and their summaries are copies that runkeel made. Removing those is the
one case in which a journal is rewritten, and never while a worker holds it.
"""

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
from runkeel.core.jsontext import Json
from runkeel.core.run import fold
from runkeel.core.status import Status
from runkeel.store import sessions
from runkeel.store.journal import read as read_journal
from runkeel.store.sessions import Session
from runkeel.store.tables import journal, runs

_ERASED_SUMMARY = "[The summary was erased.]"


@dataclass
class Rollback:
    """The fields of the state that erased turns changed, each with the value that it had before."""

    earlier_values: Json = field(default_factory=dict)
    schemas: set[str | None] = field(default_factory=set)  # Those under which they were changed.
    has_gaps: bool = False  # A turn was purged, so what it changed is not known.
    reaches_later_turns: bool = False  # Whether later turns saw any of the erased ones.

    def add_turn(self, entries: list[Entry]) -> None:
        """Learn what an erased turn changed, from its journal. A purged turn has none."""
        run = fold(entries)
        if entries and (run.request.dry_run or not run.started):
            return
        self.reaches_later_turns = True
        self.has_gaps = self.has_gaps or not entries
        state: Json = {}
        schema = None
        for entry in entries:
            if isinstance(entry, RunStarted | StateOpened):
                state, schema = entry.state or {}, entry.state_schema
            elif isinstance(entry, ToolFinished) and entry.state:
                for name in entry.state:
                    self.earlier_values.setdefault(name, state.get(name))
                self.schemas.add(schema)

    def applies_to(self, schema: str | None) -> bool:
        """Return whether a state with this schema can be rolled back, or has to go altogether.

        Under another schema the erased values may have moved to any field.
        """
        return not self.has_gaps and self.schemas <= {schema}

    def undo(self, state: Json) -> Json:
        return {name: self.earlier_values.get(name, value) for name, value in state.items()}


async def withdraw(connection: AsyncConnection, session: Session, erased: Collection[int]) -> bool:
    """Remove the copies of some finished turns. The caller holds the session's lock.

    Return False, and change nothing, if a later turn has to stop executing first.
    """
    from_first_erased = (
        select(runs.c.id, runs.c.status, runs.c.erased)
        .where(session.runs, runs.c.id >= min(erased))
        .order_by(runs.c.id)
        .with_for_update()
    )
    turns = (await connection.execute(from_first_erased)).all()
    if any(turn.status == Status.RUNNING for turn in turns):
        return False
    rollback = Rollback()
    for turn in turns:
        if turn.id in erased:
            rollback.add_turn(await read_journal(connection, turn.id))
        elif rollback.reaches_later_turns and not turn.erased:
            await _rewrite_journal(connection, turn.id, rollback)

    content = await sessions.read(connection, session)
    if content.state is not None and rollback.applies_to(content.state_schema):
        state = rollback.undo(content.state)
        await sessions.save_state(connection, session, state, content.state_schema)
    else:
        await sessions.save_state(connection, session, None, None)
    return True


async def _rewrite_journal(connection: AsyncConnection, run: int, rollback: Rollback) -> None:
    pages = select(journal).where(journal.c.run == run).order_by(journal.c.position)
    rewriter = _Rewriter(rollback)
    for row in (await connection.execute(pages)).all():
        entries = decode_page(row.page)
        for entry in entries:
            rewriter.rewrite(entry)
        if entries != decode_page(row.page):
            await connection.execute(
                update(journal)
                .where(journal.c.run == run, journal.c.position == row.position)
                .values(page=encode_page(entries))
            )


@dataclass
class _Rewriter:
    """Takes the erased turns' traces out of one later turn's entries, given in order."""

    rollback: Rollback
    can_roll_back: bool = True
    summarising: bool = False  # Whether the latest model call asked for a summary.

    def rewrite(self, entry: Entry) -> None:
        match entry:
            case RunStarted() | StateOpened() if entry.state:
                self.can_roll_back = self.rollback.applies_to(entry.state_schema)
                if self.can_roll_back:
                    entry.state = self.rollback.undo(entry.state)
                else:
                    # With no schema, an open run opens its state again, from the defaults.
                    entry.state, entry.state_schema = {}, ""
            case ToolFinished() if entry.state:
                entry.state = self.rollback.undo(entry.state) if self.can_roll_back else None
            case ModelCallReserved():
                self.summarising = entry.summarises is not None
            case ModelReplied() if self.summarising:
                entry.text, entry.extra = _ERASED_SUMMARY, None
