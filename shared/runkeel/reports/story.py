"""The story of a run or a session: all that is stored about it, gathered for a person."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import ChildFinished, ChildStarted, Entry
from runkeel.core.jsontext import Json
from runkeel.core.run import Run, fold
from runkeel.core.status import Status
from runkeel.core.times import SECOND, timestamp
from runkeel.core.typed_json import to_json
from runkeel.core.usage import Usage
from runkeel.messages.writing import public_usage
from runkeel.reports.cancelling import tools_in_flight
from runkeel.reports.moments import Moment
from runkeel.reports.retrying import RetryAdvice, advise
from runkeel.reports.timeline import retell
from runkeel.store import files, journal, listings, runs, tables, turn_order
from runkeel.store.listings import Descendant
from runkeel.store.paging import collect
from runkeel.store.pause_listings import PauseSummary, awaited_by
from runkeel.store.reportable import Reportable
from runkeel.store.rows import RunRow
from runkeel.store.sessions import Session
from runkeel.store.summaries import RunSummary, SessionSummary, WaitSummary


@dataclass(frozen=True, kw_only=True)
class RunError(Reportable):
    """Why a run failed or was cancelled."""

    code: str
    message: str
    retryable: bool


@dataclass(frozen=True, kw_only=True)
class UsageTotals(Reportable):
    """What a run has used, with its children that have ended."""

    steps: int
    tool_calls: int
    failed_tool_calls: int
    retries: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    estimated: bool
    cost_usd: str | None


@dataclass(frozen=True, kw_only=True)
class WorkspaceFile(Reportable):
    """A file in a run's workspace, with its size in bytes."""

    path: str
    size: int


@dataclass(frozen=True, kw_only=True)
class CallWithEffect(Reportable):
    """One of a run's effects, with what tells it from the others."""

    tool: str
    outcome: str
    call: str | None  # As in the timeline: its step, a dot, and its position.
    arguments: Json | None  # After any edit. None if they were not valid, or are a child's.
    child_run_id: str | None  # Set if the effect was had in this child, or below it.


@dataclass(frozen=True, kw_only=True)
class ChildRun(RunSummary):
    """A child run, with the children that it started in turn."""

    children: list["ChildRun"]


@dataclass(frozen=True, kw_only=True)
class Story(RunSummary):
    """All that is known about one run.

    Of an erased run only the status and the totals are left: `request` is None, and the timeline
    is empty.
    """

    parent_run_id: str | None
    request: Json | None
    output: Any
    error: RunError | None
    retry: RetryAdvice | None  # Only if it has failed.
    cancel_waits_for: list[str]  # While it is `cancelling`: the tools that are left to finish.
    usage: UsageTotals
    working_seconds: float
    effects: list[Json]
    calls_with_effects: list[CallWithEffect]
    timeline: list[Moment]
    waits: list[WaitSummary]  # Its own and its children's, oldest first.
    pause: PauseSummary | None  # The one that it waits for.
    plan: list[Json] | None
    state: Json | None
    files: list[WorkspaceFile]
    children: list[ChildRun]

    @property
    def open_waits(self) -> list[WaitSummary]:
        return [wait for wait in self.waits if wait.is_open]

    @property
    def descendants(self) -> list[ChildRun]:
        """Its children at any depth."""
        found = list(self.children)
        for child in found:  # The list grows as it is read.
            found += child.children
        return found


@dataclass(frozen=True, kw_only=True)
class Turn(RunSummary):
    """One run of a session, with what it was asked and what it answered."""

    input: Any
    output: Any


@dataclass(frozen=True, kw_only=True)
class SessionStory(SessionSummary):
    """A session, with its state and its latest turns, oldest first."""

    state: Json
    turns: list[Turn]


async def read_story(connection: AsyncConnection, tenant: str, run_id: str) -> Story | None:
    """Return a run's story, or None if there is no such run.

    Its parts agree with each other only if the connection is a `snapshot`.
    """
    row = await runs.find(connection, tenant, run_id)
    if row is None:
        return None
    summary = listings.run_summary(row)
    entries = [] if row.erased else await journal.read(connection, row.id)
    run, timeline = retell(entries)
    by_parent = await _descendants_by_parent(
        connection, tenant, entries, row_id=row.id, root_row_id=row.root or row.id
    )
    list_waits = partial(
        listings.waits,
        connection,
        [tenant],
        settled=None,
        run_row_ids=_row_ids_of_tree(by_parent, row.id),
    )
    waits = await collect(list_waits)
    usage = run.usage if entries else Usage(steps=row.steps, cost=row.cost)
    return Story(
        **vars(summary),
        parent_run_id=run.parent.run_id if run.parent else None,
        request=_request_as_shown(run) if entries else None,
        output=run.ending.output if run.ending.finished else None,
        error=_error(run, summary),
        retry=await advise(connection, row, run) if row.status == Status.FAILED else None,
        cancel_waits_for=await tools_in_flight(connection, row) if summary.cancelling else [],
        usage=UsageTotals(**public_usage(usage, row.failed_tool_calls).model_dump()),
        working_seconds=run.times.worked / SECOND,
        effects=[to_json(effect) for effect in run.calls.effects],
        calls_with_effects=_calls_with_effects(run, entries),
        timeline=timeline,
        waits=sorted(waits, key=lambda wait: wait.asked_at),
        pause=await awaited_by(connection, row),
        plan=None if run.notes.plan is None else [to_json(item) for item in run.notes.plan],
        state=run.notes.state or None,
        files=await list_files(connection, row.id),
        children=_children(by_parent, row.id),
    )


async def list_files(connection: AsyncConnection, row_id: int) -> list[WorkspaceFile]:
    """Return the files in a run's workspace."""
    sizes = await files.listing(connection, row_id)
    return [WorkspaceFile(path=path, size=size) for path, size in sizes.items()]


async def read_session_story(
    connection: AsyncConnection, tenant: str, session_id: str, max_turns: int | None
) -> SessionStory | None:
    """Return a session's story, or None if there is no such session."""
    sessions = await listings.sessions(connection, [tenant], session_id=session_id)
    if not sessions.items:
        return None
    list_turns = partial(turn_order.latest_first, connection, Session(tenant, session_id))
    newest_first = await collect(list_turns, max_turns)
    return SessionStory(
        **vars(sessions.items[0]),
        state=await listings.session_state(connection, tenant, session_id),
        turns=[await _read_turn(connection, row) for row in reversed(newest_first)],
    )


async def _read_turn(connection: AsyncConnection, row: RunRow) -> Turn:
    summary = listings.run_summary(row)
    if row.erased:
        return Turn(**vars(summary), input=None, output=None)
    run = fold(await journal.read(connection, row.id))
    output = run.ending.output if run.ending.finished else None
    return Turn(**vars(summary), input=run.request.input, output=output)


def _request_as_shown(run: Run) -> Json:
    """Return the request, with its times as text and not as microseconds."""
    request = to_json(run.request) | (run.requested.newer_fields if run.requested else {})
    for name in ("not_before", "deadline"):
        if name in request:
            request[name] = timestamp(request[name])
    return request


def _calls_with_effects(run: Run, entries: Sequence[Entry]) -> list[CallWithEffect]:
    """Return each effect with the call that had it, or that started the child which did."""
    own = {call.public_id: call for call in run.calls.closed}
    child_of: dict[str, str] = {}
    delegated: dict[str, str] = {}  # The id of the delegating call, by the effect's.
    for entry in entries:
        if isinstance(entry, ChildStarted):
            child_of[entry.call_id] = entry.request.run_id
        elif isinstance(entry, ChildFinished):
            delegated |= {effect.call_id: entry.call_id for effect in entry.effects}
    described = []
    for effect in run.calls.effects:
        call = own.get(effect.call_id)
        delegation = delegated.get(effect.call_id)
        described.append(
            CallWithEffect(
                tool=effect.tool,
                outcome=effect.outcome,
                call=call.id if call else delegation,
                arguments=call.clearance.arguments if call else None,
                child_run_id=child_of.get(delegation or ""),
            )
        )
    return described


def _error(run: Run, summary: RunSummary) -> RunError | None:
    if stop := run.ending.stop:
        return RunError(code=stop.code, message=stop.message, retryable=stop.retryable)
    if summary.code:  # The journal is gone, and the row has kept the code.
        return RunError(code=summary.code, message="erased", retryable=False)
    return None


_ByParent = defaultdict[int, list[Descendant]]


async def _descendants_by_parent(
    connection: AsyncConnection,
    tenant: str,
    entries: Sequence[Entry],
    *,
    row_id: int,
    root_row_id: int,
) -> _ByParent:
    """Return the runs that may be below this one, keyed by their parent's row id.

    A retry's journal names children that belong to the run which it continues. They are counted
    as the retry's own.
    """
    own_children = {entry.request.run_id for entry in entries if isinstance(entry, ChildStarted)}
    root_row_ids = {root_row_id}
    if own_children:
        columns = tables.runs.c
        their_roots = select(columns.root).where(
            columns.tenant == tenant, columns.run_id.in_(own_children)
        )
        root_row_ids.update(await connection.scalars(their_roots))
    by_parent: _ByParent = defaultdict(list)
    for descendant in await listings.descendants(connection, root_row_ids):
        is_own = descendant.summary.run_id in own_children
        by_parent[row_id if is_own else descendant.parent_row_id].append(descendant)
    return by_parent


def _children(by_parent: _ByParent, row_id: int) -> list[ChildRun]:
    return [
        ChildRun(**vars(child.summary), children=_children(by_parent, child.row_id))
        for child in by_parent[row_id]
    ]


def _row_ids_of_tree(by_parent: _ByParent, row_id: int) -> list[int]:
    row_ids = [row_id]
    for child in by_parent[row_id]:
        row_ids += _row_ids_of_tree(by_parent, child.row_id)
    return row_ids
