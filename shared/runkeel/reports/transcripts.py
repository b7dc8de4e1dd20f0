"""Reading a run or a session for an application: what was said, and what is waited for.

The parts of a reading agree with each other only if the connection is a `snapshot`.
"""

from collections.abc import Sequence
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.conversation import ConversationMessage, messages_in
from runkeel.core.entries import ChildStarted, Entry
from runkeel.core.run import Run, fold
from runkeel.core.status import FINISHED, Status
from runkeel.core.times import optional_timestamp, timestamp
from runkeel.core.waits import QuestionWait
from runkeel.messages.events import RunFinished
from runkeel.messages.writing import public_usage
from runkeel.reports.readings import RunDetails, RunMessage, RunTranscript, SessionTranscript
from runkeel.store import damage, families, listings, pause_listings, turn_order
from runkeel.store.outcomes import finished_event_of
from runkeel.store.paging import collect
from runkeel.store.rows import RunRow
from runkeel.store.sessions import Session


async def read_run(connection: AsyncConnection, row: RunRow) -> RunDetails:
    """Return a run as it stands."""
    entries = await damage.readable_entries(connection, row.id)
    run, result = fold(entries), None
    transcript = await _transcript(connection, row, run, entries)
    if row.status in FINISHED:
        finished = await finished_event_of(connection, row, run)
        result = RunFinished.model_validate(finished.data_as_json())
    wakes_at = row.wake_at if row.status == Status.WAITING else None
    return RunDetails.model_validate(
        {
            **vars(transcript),
            "parent_run_id": run.parent.run_id if run.parent else None,
            "metadata": run.request.metadata or {},
            "wakes_at": optional_timestamp(wakes_at),
            "pause": await pause_listings.awaited_by(connection, row),
            "usage": result.usage if result else public_usage(run.usage, run.calls.failed),
            "result": result,
        }
    )


async def read_session(
    connection: AsyncConnection, session: Session, *, before: str | None, limit: int
) -> SessionTranscript:
    """Return a session's latest turns, or the latest of those before a cursor."""
    page = await turn_order.latest_first(connection, session, after=before, limit=limit)
    turns = []
    for row in reversed(page.items):
        if row.retried_as:  # Its retry has all of its messages.
            continue
        entries = await damage.readable_entries(connection, row.id)
        run = fold(entries)
        if not run.request.dry_run:
            turns.append(await _transcript(connection, row, run, entries))
    return SessionTranscript(
        tenant=session.tenant,
        session_id=session.session_id,
        turns=turns,
        earlier_cursor=page.next_cursor,
    )


async def _transcript(
    connection: AsyncConnection, row: RunRow, run: Run, entries: Sequence[Entry]
) -> RunTranscript:
    children = [entry.request.run_id for entry in entries if isinstance(entry, ChildStarted)]
    # An erased run no longer names its children, and one of them may have an unknown outcome.
    below = await families.below(connection, row, children) if children or row.erased else []
    messages = [_message(said, step=said.step or None) for said in messages_in(entries)]
    messages += await _questions_of_children(connection, below)
    open_waits = partial(listings.waits, connection, [row.tenant], run_row_ids=[row.id, *below])
    first_run_id = run.requested.request.run_id if run.requested else row.run_id
    return RunTranscript.model_validate(
        {
            **vars(listings.run_summary(row)),
            "retry_of": None if first_run_id == row.run_id or row.what_if_of else first_run_id,
            "input": run.request.input,
            "attachments": run.request.attachments or [],
            "messages": sorted(messages, key=lambda message: message.at),
            "output": run.ending.output if row.status == Status.COMPLETED else None,
            "waits": await collect(open_waits),
        }
    )


async def _questions_of_children(
    connection: AsyncConnection, children: Sequence[int]
) -> list[RunMessage]:
    """Return what children asked the user, with the answers. The rest was said to their parents."""
    messages = []
    for child in await families.with_waits(connection, children, QuestionWait.topic):
        everything = messages_in(await damage.readable_entries(connection, child))
        messages += [_message(said, step=None) for said in everything if said.question_id]
    return messages


def _message(said: ConversationMessage, step: int | None) -> RunMessage:
    role = "user" if said.kind in ("input", "answer") else "assistant"
    fields = vars(said) | {"role": role, "step": step, "at": timestamp(said.at)}
    return RunMessage.model_validate(fields)
