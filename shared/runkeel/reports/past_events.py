"""The events that a run has published so far, made again from the record."""

import json
from collections.abc import Iterator

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import RunEnded
from runkeel.core.run import Run
from runkeel.core.status import FINISHED
from runkeel.core.waits.unknown_outcome import OutcomeResolved
from runkeel.core.wire.events import EventData
from runkeel.messages import writing
from runkeel.messages.envelopes import EventDraft
from runkeel.messages.events import Event, RunFinished
from runkeel.store import damage, families, runs, waits
from runkeel.store.outcomes import finished_event_of
from runkeel.store.rows import RunRow, WaitRow

_Draft = EventDraft[EventData]


async def past_events(connection: AsyncConnection, row: RunRow, namespace: str) -> list[Event]:
    """Return the events whose subject is this run, in order, as they were published.

    They include those of its children's waits, and nothing is left out for its size. Only an
    `outcome.resolved` can follow `run.finished`. A command that intake refused is no part of a
    run's record, and an erased run has only its `run.finished`.

    The connection has to be a `snapshot`, in which `row` was read.
    """
    drafts = await _published_by(connection, row)
    if row.root is None:
        for child in await families.below(connection, row):
            drafts += await _published_by(connection, await runs.get(connection, child))

    def place(draft: _Draft) -> tuple[int, int]:
        """The end is not placed by its time, since a child's worker may read the clock ahead."""
        if isinstance(draft.data, RunFinished):
            return 1, draft.at
        is_after_the_end = row.finished_at is not None and draft.at > row.finished_at
        return (2 if is_after_the_end and isinstance(draft.data, OutcomeResolved) else 0), draft.at

    # A retry's journal begins with a copy of another run's, whose events have that run's id.
    its_own = [draft for draft in drafts if draft.data.run_id == row.run_id]
    bodies = (draft.body(namespace) for draft in sorted(its_own, key=place))
    return [Event.model_validate(json.loads(body)) for body in bodies]


async def _published_by(connection: AsyncConnection, row: RunRow) -> list[_Draft]:
    """Return the events of one run's journal, of its rows in `waits`, and of its end."""
    run, drafts = Run(), []
    for entry in await damage.readable_entries(connection, row.id):
        if not isinstance(entry, RunEnded) and (draft := writing.event_for(run, entry)):
            drafts.append(draft)
        run.apply(entry)
    if run.requested:
        # A wait is opened or settled in its row alone if the journal is damaged, or has ended.
        journalled = set(map(_identity, drafts))
        for wait in await waits.of_run(connection, row.id):
            drafts += (each for each in _of_wait(run, wait) if _identity(each) not in journalled)
    if row.status in FINISHED:
        drafts.append(await finished_event_of(connection, row, run))
    return drafts


def _identity(draft: _Draft) -> tuple[str, str]:
    return draft.name, draft.about


def _of_wait(run: Run, wait: WaitRow) -> Iterator[_Draft]:
    opened = wait.subject.opened(wait.call, wait.id, wait.expires_at)
    opened.at = wait.asked_at
    if draft := writing.event_for(run, opened):
        yield draft
    if settlement := wait.settlement:
        yield writing.wait_settled(run, wait.subject, settlement)
