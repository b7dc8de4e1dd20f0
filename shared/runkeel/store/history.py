"""Reading a session's history, which is stored only as the journals of its turns.

The row of each turn in a history points at the one before it. So a turn stores one pointer however
long the history is, and reads back only as far as the first message that is still in the prompt.
"""

from sqlalchemy import Select, bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import (
    EarlierTurn,
    Entry,
    History,
    HistoryWithdrawn,
    ModelReplied,
    RunStarted,
    ToolFinished,
    decode_page,
)
from runkeel.core.run import fold
from runkeel.core.transcript import Transcript
from runkeel.store import waits
from runkeel.store.dialects import among
from runkeel.store.tables import journal, runs


def _chain_query() -> Select[int, int]:
    """Return the query for the turn `last` and those before it that end after `start`."""
    link = select(runs.c.id, runs.c.follows, runs.c.messages_end)
    chain = link.where(runs.c.id == bindparam("last")).cte("chain", recursive=True)
    chain = chain.union_all(
        link.where(
            runs.c.id == chain.c.follows,
            runs.c.messages_end > bindparam("start"),
            runs.c.messages_end < chain.c.messages_end,  # Not even damage makes this loop.
        )
    )
    return select(chain.c.id, chain.c.messages_end).order_by(chain.c.messages_end)


_CHAIN = _chain_query()


async def chain(connection: AsyncConnection, history: History | None) -> list[EarlierTurn]:
    """Return the turns of a history, oldest first."""
    if history is None:
        return []
    rows = await connection.execute(_CHAIN, {"last": history.last_turn, "start": history.start})
    return [EarlierTurn(*row) for row in rows]


async def turns_of(connection: AsyncConnection, started: RunStarted | None) -> list[EarlierTurn]:
    """Return the turns that a run started from, oldest first."""
    if started is None:
        return []
    return [*await chain(connection, started.earlier), *(started.listed_turns or ())]


async def read(connection: AsyncConnection, started: RunStarted | None) -> Transcript:
    """Return the conversation that a run started from."""
    transcript = Transcript()
    turns = await turns_of(connection, started)
    if started is None or not turns:
        return transcript
    journals = await _journals(connection, [turn.row for turn in turns])
    for turn in turns:
        if entries := journals[turn.row]:
            await _fill_in_late_results(connection, turn.row, entries, known_by=started.at)
            _add_turn(transcript, turn, entries)
        else:
            transcript.pass_over_turn(turn.messages_end)
    return transcript


async def _journals(connection: AsyncConnection, rows: list[int]) -> dict[int, list[Entry]]:
    journals: dict[int, list[Entry]] = {row: [] for row in rows}
    pages = select(journal.c.run, journal.c.page).where(among(connection, journal.c.run, rows))
    for row, page in await connection.execute(pages.order_by(journal.c.position)):
        journals[row] += decode_page(page)
    return journals


def _add_turn(transcript: Transcript, turn: EarlierTurn, entries: list[Entry]) -> None:
    if any(isinstance(entry, ModelReplied) for entry in entries):
        # What a provider refused in one turn is offered in the next: the cause may be gone.
        fold((entry for entry in entries if not isinstance(entry, HistoryWithdrawn)), transcript)
    else:  # It left only its input, and may never have started.
        transcript.begin_turn(fold(entries).input_message, turn.messages_end - 1)
    transcript.offer_all_again()


async def _fill_in_late_results(
    connection: AsyncConnection, row: int, entries: list[Entry], known_by: int
) -> None:
    """Give the calls that a turn closed as unknown the results which came after it had ended.

    One that came after `known_by` is left for the next turn, so a run's history never changes.
    """
    unknown = {
        entry.call_id: entry
        for entry in entries
        if isinstance(entry, ToolFinished) and entry.outcome == "unknown"
    }
    if not unknown:
        return
    for settled in (wait.settlement for wait in await waits.of_run(connection, row)):
        if settled and settled.result and settled.call_id in unknown and settled.at <= known_by:
            unknown[settled.call_id].content = settled.result
