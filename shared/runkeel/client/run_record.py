"""What the database holds of a run's stream: its events, and the final text of its steps."""

import asyncio
import heapq
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.client.connections import Connections
from runkeel.core.conversation import messages_in
from runkeel.core.entries import ModelReplied
from runkeel.core.run import fold
from runkeel.messages.events import Event, RunFinished
from runkeel.reports.past_events import past_events
from runkeel.store import damage, runs
from runkeel.store.rows import RunRow
from runkeel.store.schema import Unreachable

_PURPOSE = "following a run"
_READ_SECONDS = 5


class FinalText(NamedTuple):
    """A step's final text. It is empty if the step has none that may be shown."""

    step: int
    text: str
    at: int


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """A run's record at one moment."""

    row: RunRow
    has_children: bool
    live_token: str | None  # None for a run that sends no live messages.
    events: list[Event]
    texts: list[FinalText]

    def is_current_for(self, row: RunRow) -> bool:
        """Return whether nothing can have been added. A child commits to a row of its own."""
        is_same = (row.position, row.status) == (self.row.position, self.row.status)
        return is_same and not self.has_children

    def in_order(self, until: float) -> list[Event | FinalText]:
        """Return the texts and events up to a time. The run's end comes only with all of them."""
        texts: list[Event | FinalText] = [text for text in self.texts if text.at <= until]
        events = [
            event
            for event in self.events
            if until == math.inf or (_time_of(event) <= until and not is_the_end(event))
        ]
        return list(heapq.merge(texts, events, key=_time_of))


def is_the_end(event: Event) -> bool:
    return event.name == RunFinished.event_name


def _time_of(item: Event | FinalText) -> int:
    return item.at if isinstance(item, FinalText) else int(item.sequence)


class RecordReader:
    """Reads one run's record again and again, and spares the database where nothing is new."""

    def __init__(
        self, connections: Connections, tenant: str, run_id: str, request_hash: str | None
    ) -> None:
        self._connections = connections
        self._tenant = tenant
        self._run_id = run_id
        self._request_hash = request_hash  # If it is given, another request's run is not read.
        self.latest: RunRecord | None = None

    async def refresh(self) -> None:
        """Bring `latest` up to date, if there is a database, it answers, and it has the run."""
        if self._connections.db is None:
            return
        with suppress(Unreachable, TimeoutError):
            async with (
                asyncio.timeout(_READ_SECONDS),
                self._connections.snapshot(_PURPOSE) as connection,
            ):
                row = await runs.find(connection, self._tenant, self._run_id)
                if row is None or self._request_hash not in (None, row.request_hash):
                    return
                if self.latest is None or not self.latest.is_current_for(row):
                    self.latest = await _read(connection, row, self._connections.namespace)


async def _read(connection: AsyncConnection, row: RunRow, namespace: str) -> RunRecord:
    entries = await damage.readable_entries(connection, row.id)
    run = fold(entries)
    # Each step starts with no text, and is given below any that may be shown.
    replied_at = [entry.at for entry in entries if isinstance(entry, ModelReplied)]
    texts = {step: FinalText(step, "", at) for step, at in enumerate(replied_at, 1)}
    if row.finished_at:
        # The step after the last may have been cut off, and an erased run's are only counted.
        for step in range(len(texts) + 1, max(row.steps, len(texts)) + 2):
            texts[step] = FinalText(step, "", row.finished_at)
    elif run.ending.answer:
        del texts[run.usage.steps]  # It has yet to be accepted or refused.
    for said in messages_in(entries):
        if said.kind == "text":
            texts[said.step] = FinalText(said.step, said.text, said.at)
    is_streamed = run.requested is not None and run.requested.stream
    return RunRecord(
        row=row,
        has_children=run.calls.children_started > 0,
        live_token=run.request.reply_to if is_streamed else None,
        events=await past_events(connection, row, namespace),
        texts=list(texts.values()),
    )
