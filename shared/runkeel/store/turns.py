"""Taking erased turns out of a session that goes on.

A session's history only points at journals, so it needs no change. But its state, the state that
later turns started from, their instructions, reminders and summaries may hold copies. Removing
those rewrites journals, which is never done while a worker holds one.
"""

from collections.abc import Collection
from copy import copy
from dataclasses import dataclass, field

from sqlalchemy import delete, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import (
    JOURNAL_VERSION,
    Entry,
    InstructionsWritten,
    ModelCallReserved,
    ModelReplied,
    RunRequested,
    RunStarted,
    StateOpened,
    ToolFinished,
    decode_page,
    encode_page,
)
from runkeel.core.rollback import Rollback, mark_rolled_back
from runkeel.core.status import Status
from runkeel.core.transcript import ERASED_NOTES, ERASED_SUMMARY
from runkeel.store import sessions
from runkeel.store.dialects import among
from runkeel.store.rows import RunRow, fetch_all
from runkeel.store.runs import SELECT_RUNS
from runkeel.store.sessions import Session
from runkeel.store.tables import damaged_pages, journal, runs


async def withdraw(connection: AsyncConnection, session: Session, erased: Collection[int]) -> bool:
    """Remove the copies of some finished turns. The caller holds the session's lock.

    Return False, and change nothing, if a later turn has to stop executing first, or if only a
    newer worker can read one.
    """
    places = select(func.min(runs.c.turn)).where(among(connection, runs.c.id, erased))
    first_erased = await connection.scalar(places)
    if first_erased is None:  # They ended while they were waiting for their time.
        return True
    from_there = SELECT_RUNS.where(session.runs, runs.c.turn >= first_erased)
    turns = await fetch_all(connection, RunRow, from_there.order_by(runs.c.turn).with_for_update())
    if any(turn.status == Status.RUNNING or turn.version > JOURNAL_VERSION for turn in turns):
        return False
    rewriter = _Rewriter()
    for turn in turns:
        await _follow_turn(connection, rewriter, turn, is_erased=turn.id in erased)

    content, rollback = await sessions.read(connection, session), rewriter.rollback
    rollback.start_from(content.state or {})
    if rollback.differs:
        schema = mark_rolled_back(content.state_schema)
        await sessions.save_state(connection, session, rollback.kept, schema)
    return True


@dataclass
class _Rewriter:
    """Takes the erased turns' traces out of the entries of a session's turns, given in order."""

    rollback: Rollback = field(default_factory=Rollback)
    # A retry's journal begins as a copy of the failed turn's. This is where that one began.
    before_retry: dict[str, Rollback] = field(default_factory=dict)
    history_had_erased: bool = False  # Whether a summary from here on may tell of an erased turn.
    schema: str | None = None  # Of the stored state.
    summarising: bool = False  # Whether the latest model call asked for a summary.

    def rewrite(self, entry: Entry, *, is_erased: bool) -> None:
        rollback = self.rollback
        match entry:
            case RunStarted():
                rollback.start_from(entry.state or {})
                self._replace_state(entry)
            case StateOpened() if entry.state_schema == self.schema:
                rollback.write(entry.state, erased=is_erased)
                self._replace_state(entry)
            case StateOpened():
                rollback.reopen(entry.state)
                self._replace_state(entry)
            case ToolFinished() if entry.state:
                rollback.write(entry.state, erased=is_erased)
                kept = {name: rollback.kept[name] for name in entry.state if name in rollback.kept}
                entry.state = kept or None
            case InstructionsWritten() if rollback.differs:  # They may quote the state.
                entry.text = None
            case ModelCallReserved():
                self.summarising = entry.summarises is not None
                if entry.reminder and rollback.differs:
                    entry.reminder = ERASED_NOTES
            case ModelReplied() if self.summarising and self.history_had_erased:
                entry.text, entry.extra = ERASED_SUMMARY, None

    def _replace_state(self, entry: RunStarted | StateOpened) -> None:
        self.schema = entry.state_schema
        if self.rollback.differs:
            entry.state = self.rollback.kept
            entry.state_schema = mark_rolled_back(entry.state_schema)


async def _follow_turn(
    connection: AsyncConnection, rewriter: _Rewriter, turn: RunRow, *, is_erased: bool
) -> None:
    """Take the rewriter through one turn, and store the pages that it changes in a kept one."""
    rewriter.rollback = rewriter.before_retry.pop(turn.run_id, rewriter.rollback)
    at_its_start = copy(rewriter.rollback)
    if turn.retried_as:
        rewriter.before_retry[turn.retried_as] = at_its_start

    query = select(journal).where(journal.c.run == turn.id).order_by(journal.c.position)
    is_dry_run, pages_read = False, 0
    for row in (await connection.execute(query)).all():
        try:
            entries = decode_page(row.page)
        except Exception:  # A damaged page must not keep the erasure from ending.
            continue
        pages_read += 1
        for entry in entries:
            is_dry_run |= isinstance(entry, RunRequested) and entry.request.dry_run
            rewriter.rewrite(entry, is_erased=is_erased)
        if not is_erased and entries != decode_page(row.page):
            await connection.execute(
                update(journal)
                .where(journal.c.run == turn.id, journal.c.position == row.position)
                .values(page=encode_page(entries))
            )

    if is_dry_run:  # It changed only its own copy of the state.
        rewriter.rollback = copy(at_its_start)
    elif is_erased and turn.steps:
        rewriter.history_had_erased = True
        rewriter.rollback.lost_track |= pages_read < turn.position
    elif is_erased and turn.messages_end is not None:  # It left only its input.
        rewriter.history_had_erased = True
    if pages_read < turn.position:  # Damaged pages cannot be rewritten, and may hold copies.
        await connection.execute(delete(damaged_pages).where(damaged_pages.c.run == turn.id))
