"""Reading journals, and the fenced append that is the only way to add to one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import Enum, auto

from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import Entry, RunRequested, RunStarted, decode_page
from runkeel.core.run import Run, fold
from runkeel.core.status import require_move
from runkeel.core.transcript import Transcript
from runkeel.store import history
from runkeel.store.dialects import dialect_of
from runkeel.store.dialects.base import Appended
from runkeel.store.moves import APPEND_SOURCE
from runkeel.store.tables import journal, runs
from runkeel.store.writes import Append

AN_EARLIER_TURN = "an earlier turn of the run's session"

_PAGES = (
    select(journal.c.page).where(journal.c.run == bindparam("run")).order_by(journal.c.position)
)


class CommitStatus(Enum):
    """What became of an append."""

    LANDED = auto()  # Its page is in the journal.
    LOST = auto()  # It was refused, because this worker no longer owns the run.
    UNREAD_SIGNAL = auto()  # It was refused, and the owner has to read its signals first.


class Damaged(Exception):
    """Something that is stored for a run cannot be read. The text says what, and quotes nothing."""


@contextmanager
def detecting_damage(what: str) -> Iterator[None]:
    """Raise `Damaged` for the errors that come of entries which do not decode or do not fit."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, AssertionError) as error:
        raise Damaged(f"{what} cannot be read") from error


async def append(
    connection: AsyncConnection, appends: Sequence[Append], event_lease: int = 0
) -> Appended:
    """Add each page whose fence holds, with its charges and events.

    The fence holds if the run is running, at the epoch and the position that its owner knows, with
    no unread signal. No run may be given twice.

    No relay takes the events for `event_lease` microseconds, so that the caller can publish them.
    """
    for each in appends:
        require_move(APPEND_SOURCE, each.status)
    return await dialect_of(connection).append(connection, appends, event_lease)


async def commit_status(connection: AsyncConnection, refused: Append) -> CommitStatus:
    """Find out why an append did not go through just now. It may have landed earlier."""
    # The lock waits for a commit of ours that the server may still be working on. Taking it is
    # a write, so it also waits until a synchronous standby has all that this is about to read.
    locked = select(runs.c.epoch, runs.c.status).where(runs.c.id == refused.id).with_for_update()
    run = (await connection.execute(locked)).one()
    written_in_epoch = await connection.scalar(
        select(journal.c.epoch).where(
            journal.c.run == refused.id, journal.c.position == refused.position
        )
    )
    if written_in_epoch == refused.epoch:
        return CommitStatus.LANDED
    if run.epoch != refused.epoch or run.status != APPEND_SOURCE:
        return CommitStatus.LOST
    return CommitStatus.UNREAD_SIGNAL


async def read(connection: AsyncConnection, run: int) -> list[Entry]:
    """Return all of a run's entries, in order. An erased run has none."""
    pages = await connection.scalars(_PAGES, {"run": run})
    return [entry for page in pages for entry in decode_page(page)]


async def first_entry(connection: AsyncConnection, run: int) -> RunRequested | None:
    """Return the entry that holds a run's request, or None if it was erased or is damaged."""
    page = await connection.scalar(_PAGES.limit(1), {"run": run})
    first = None
    with suppress(Damaged), detecting_damage("the request"):
        first = decode_page(page)[0] if page else None
    return first if isinstance(first, RunRequested) else None


async def is_dry_run(connection: AsyncConnection, run: int) -> bool:
    requested = await first_entry(connection, run)
    return requested is not None and requested.request.dry_run


async def read_history(connection: AsyncConnection, started: RunStarted | None) -> Transcript:
    """Return the conversation that a session's earlier runs left for a run, or raise `Damaged`."""
    with detecting_damage(AN_EARLIER_TURN):
        return await history.read(connection, started)


async def load(connection: AsyncConnection, run: int, written: int = 0) -> Run:
    """Return a run's state, with its session's earlier messages, or raise `Damaged`.

    `written` is how many pages it is known to have. A missing one may have recorded an effect.
    """
    pages = (await connection.scalars(_PAGES, {"run": run})).all()
    with detecting_damage("the run's journal"):
        entries = [entry for page in pages for entry in decode_page(page)]
        if written and (len(pages) < written or not isinstance(entries[0], RunRequested)):
            raise Damaged("a page of the run's journal is missing")
        started = next((entry for entry in entries if isinstance(entry, RunStarted)), None)
        return fold(entries, await read_history(connection, started))
