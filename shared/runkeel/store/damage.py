"""Journals that cannot be read: what is left of one, and setting the rest aside.

Pages that are set aside move to a table of their own. Every reader can then fold what remains, and
the pages are still there to be looked at, until the run is erased or purged.
"""

from typing import NamedTuple

from sqlalchemy import delete, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import Entry, RunRequested, decode_page
from runkeel.core.run import Run, fold
from runkeel.store.dialects import upsert
from runkeel.store.journal import Damaged, detecting_damage, read
from runkeel.store.rows import RunRow
from runkeel.store.tables import charges, damaged_pages, journal


class Salvage(NamedTuple):
    """The pages at the start of a journal that can be read, and the state that they lead to."""

    run: Run
    pages: int


async def salvage(connection: AsyncConnection, run: int) -> Salvage:
    """Read a journal up to its first page that is missing, cannot be decoded or does not fit."""
    entries, pages = await _read_up_to_damage(connection, run)
    return Salvage(fold(entries), pages)


async def readable_entries(connection: AsyncConnection, run: int) -> list[Entry]:
    """Return a journal's entries up to any damage, for a reader that shows what there is.

    Damage that was set aside stops nothing: the pages after the gap say how the run was ended.
    """
    try:
        with detecting_damage("the journal"):
            entries = await read(connection, run)
            fold(entries)
    except Damaged:
        entries, _ = await _read_up_to_damage(connection, run)
    return entries


async def _read_up_to_damage(connection: AsyncConnection, run: int) -> tuple[list[Entry], int]:
    query = select(journal.c.position, journal.c.page).where(journal.c.run == run)
    good: list[Entry] = []
    trial, pages = Run(), 0
    for position, page in await connection.execute(query.order_by(journal.c.position)):
        try:
            entries = decode_page(page)
            if position != pages or not (good or isinstance(entries[0], RunRequested)):
                break
            for entry in entries:
                trial.apply(entry)
        except Exception:
            break
        good += entries
        pages += 1
    return good, pages


async def is_readable(connection: AsyncConnection, run: int) -> bool:
    try:
        with detecting_damage("the journal"):
            fold(await read(connection, run))
    except Damaged:
        return False
    return True


async def set_aside(connection: AsyncConnection, run: int, first: int, end: int) -> None:
    """Move the pages from position `first` up to, but not including, `end` out of a journal."""
    which = (journal.c.run == run) & (journal.c.position >= first) & (journal.c.position < end)
    pages = select(journal.c.run, journal.c.position, journal.c.page).where(which)
    copy = upsert(connection, damaged_pages).from_select(list(damaged_pages.c), pages)
    await connection.execute(copy.on_conflict_do_nothing())
    await connection.execute(delete(journal).where(which))


async def restore_totals(connection: AsyncConnection, run: Run, row: RunRow) -> None:
    """Give a run that has lost pages the usage and the version that its row and charges record."""
    tokens = select(func.sum(charges.c.input_tokens), func.sum(charges.c.output_tokens)).where(
        charges.c.at >= row.created_at, charges.c.run == row.id
    )
    input_tokens, output_tokens = (await connection.execute(tokens)).one()
    usage = run.usage
    usage.input_tokens = max(usage.input_tokens, int(input_tokens or 0))
    usage.output_tokens = max(usage.output_tokens, int(output_tokens or 0))
    usage.priced = max(usage.priced, row.cost or 0)
    run.calls.failed = max(run.calls.failed, row.failed_tool_calls)
    if row.agent_version:
        run.versions[row.agent] = row.agent_version
    if row.steps:
        usage.steps, usage.cost = row.steps, row.cost
