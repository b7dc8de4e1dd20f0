"""The listings that people read: runs, waits and sessions, a page at a time.

Every listing requires `tenants`, so that no caller can forget to limit it. None means every
tenant, and an empty collection means none. `since` and `until` are in microseconds.
"""

import json
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, CompoundSelect, Row, case, func, literal, select, true, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import Json, dumps
from runkeel.core.status import FINISHED, OPEN, Status
from runkeel.core.times import micros, optional_timestamp, timestamp
from runkeel.errors import RunkeelError
from runkeel.store import search, tables
from runkeel.store.paging import Page, read_page
from runkeel.store.reportable import usd
from runkeel.store.rows import RunRow, settlement_in, shown_hash, votes_in
from runkeel.store.summaries import RunSummary, SessionSummary, VoteSummary, WaitSummary

Tenants = Collection[str] | None
STATUSES = (*OPEN, *FINISHED)

_runs = tables.runs.c
_waits = tables.waits.c
_sessions = tables.sessions.c

# The zero is written out, so that the partial index is seen to fit.
HAS_FAILED_TOOL_CALLS = _runs.failed_tool_calls > literal(0, literal_execute=True)
NEEDS_PERSON = tuple_(_runs.run_id, _runs.tenant).in_(
    select(_waits.run_id, _waits.tenant).where(_waits.verdict.is_(None))
)
# A retry's `cost` includes that of the run before it, which a sum must not count again.
OWN_COST = _runs.cost - func.coalesce(_runs.inherited_cost, 0)


class Descendant(NamedTuple):
    """A child run at any depth, with the row ids that place it in its tree."""

    row_id: int
    parent_row_id: int
    summary: RunSummary


async def runs(
    connection: AsyncConnection,
    tenants: Tenants,
    *,
    agent: str | None = None,
    agent_version: str | None = None,
    status: str | None = None,
    run_id: str | None = None,
    run_ids: Collection[str] | None = None,
    session_id: str | None = None,
    requested_by: str | None = None,
    batch: str | None = None,
    codes: Collection[str] | None = None,
    since: int | None = None,
    until: int | None = None,
    ended_since: int | None = None,
    ended_until: int | None = None,
    needs_person: bool = False,
    failed_tool_calls: bool = False,
    children: bool = False,
    retried: bool = True,
    dry_runs: bool = True,
    keywords: Collection[int] = (),
    by_time: bool = False,
    after: str | None = None,
    limit: int = 50,
) -> Page[RunSummary]:
    """List runs, newest first. `since` and `until` bound the time of the request.

    A child is listed only with `children`, or when `run_id` names it. With `by_time` the order is
    that of the time which is bounded, so that a period long past is read from an index.
    """
    query = select(tables.runs).where(
        among_tenants(_runs.tenant, tenants),
        _has_status(status),
        _equal_if_given(_runs.agent, agent),
        _equal_if_given(_runs.agent_version, agent_version),
        _equal_if_given(_runs.run_id, run_id),
        _equal_if_given(_runs.session_id, session_id),
        _equal_if_given(_runs.requested_by, requested_by),
        _equal_if_given(_runs.batch, batch),
        _among_if_given(_runs.run_id, run_ids),
        _among_if_given(_runs.code, codes),
        between(_runs.created_at, since, until),
        between(_runs.finished_at, ended_since, ended_until),
    )
    if needs_person:
        query = query.where(NEEDS_PERSON)
    if failed_tool_calls:
        query = query.where(HAS_FAILED_TOOL_CALLS)
    better_indexed = (run_id, run_ids, session_id, batch, requested_by, codes)
    if tenants and not (any(better_indexed) or needs_person or failed_tool_calls):
        query = query.where(_by_an_index_of_tenants(status))
    if not children and run_id is None:
        query = query.where(_runs.parent.is_(None))
    if not retried:
        query = query.where(_runs.retried_as.is_(None))
    if not dry_runs:
        query = query.where(~_runs.dry_run)
    if keywords:
        query = query.where(await search.has_keywords(connection, keywords))
    order = [_runs.id]
    if by_time and (since, until) != (None, None):
        order = [_runs.created_at, _runs.id]
    elif by_time and (ended_since, ended_until) != (None, None):
        order = [_runs.finished_at, _runs.id]
    return await read_page(
        connection, query, run_summary, order=order, descending=True, after=after, limit=limit
    )


def _has_status(status: str | None) -> ColumnElement[bool]:
    if status is None:
        return _runs.status != Status.EXPECTED
    if status not in STATUSES:
        raise RunkeelError(f"a status is one of {', '.join(STATUSES)}")
    # The partial indexes on open runs apply only if the query repeats their conditions, with the
    # status written out and not as a bound parameter.
    matches = _runs.status == literal(status, literal_execute=True)
    if status == Status.RUNNING:
        return matches & _runs.wake_at.is_not(None)
    if status == Status.WAITING:
        return matches & _runs.waiting_on.is_not(None)
    return matches


def _by_an_index_of_tenants(status: str | None) -> ColumnElement[bool]:
    """Return a condition that leaves no run out, and that lets a partial index be used."""
    if status in OPEN:  # Each of these has an index of its own.
        return true()
    if status in (Status.FAILED, Status.CANCELLED):
        return _runs.code.is_not(None)
    return _runs.agent != literal("", literal_execute=True)


def run_summary(row: RunRow | Row[Any]) -> RunSummary:
    """Return the summary of a row of the runs table."""
    return RunSummary(
        tenant=row.tenant,
        run_id=row.run_id,
        agent=row.agent,
        agent_version=row.agent_version,
        status=Status(row.status),
        code=row.code,
        session_id=row.session_id,
        batch=row.batch,
        requested_by=row.requested_by,
        retried_as=row.retried_as,
        retry_of=row.retry_of,
        what_if_of=row.what_if_of,
        dry_run=row.dry_run,
        steps=row.steps,
        failed_tool_calls=row.failed_tool_calls,
        # What follows the colon, such as a key's hash, means nothing to a person.
        waiting_on=row.waiting_on and row.waiting_on.partition(":")[0],
        cancelling=row.cancelled and row.finished_at is None,
        cost_usd=usd(row.cost),
        own_cost_usd=usd(None if row.cost is None else row.cost - (row.inherited_cost or 0)),
        created_at=timestamp(row.created_at),
        finished_at=optional_timestamp(row.finished_at),
        erased=row.erased,
    )


async def descendants(
    connection: AsyncConnection, root_row_ids: Collection[int]
) -> list[Descendant]:
    """Return every child, at any depth, of these root runs, oldest first."""
    query = select(tables.runs).where(_runs.root.in_(root_row_ids)).order_by(_runs.id)
    return [
        Descendant(row_id=row.id, parent_row_id=row.parent, summary=run_summary(row))
        for row in await connection.execute(query)
    ]


async def waits(
    connection: AsyncConnection,
    tenants: Tenants,
    *,
    settled: bool | None = False,
    topic: str | None = None,
    agent: str | None = None,
    wait_id: str | None = None,
    run_id: str | None = None,
    session_id: str | None = None,
    requested_by: str | None = None,
    root_run_ids: Collection[str] | None = None,
    run_row_ids: Collection[int] | None = None,
    since: int | None = None,
    until: int | None = None,
    after: str | None = None,
    limit: int = 50,
) -> Page[WaitSummary]:
    """List waits for a person: open ones oldest first, and otherwise the newest run's first.

    `settled=None` lists both open and settled ones. `run_id` includes the waits of its children.
    """
    query = (
        select(tables.waits, _runs.run_id.label("asking_run_id"))
        .join(tables.runs, _runs.id == _waits.run)
        .where(
            among_tenants(_waits.tenant, tenants),
            _equal_if_given(_waits.topic, topic),
            _equal_if_given(_waits.agent, agent),
            _equal_if_given(_waits.id, wait_id),
            _equal_if_given(_runs.requested_by, requested_by),
            between(_waits.asked_at, since, until),
        )
    )
    if run_id is not None:
        query = query.where(_waits.run.in_(_row_ids_of_trees([run_id])))
    if session_id is not None:
        turn = tables.runs.alias().c
        turns = select(turn.id).where(turn.session_id == session_id)
        query = query.where(func.coalesce(_runs.root, _runs.id).in_(turns))
    if root_run_ids is not None:
        query = query.where(_waits.run.in_(_row_ids_of_trees(root_run_ids)))
    if run_row_ids is not None:
        query = query.where(_waits.run.in_(run_row_ids))
    if settled is not None:
        query = query.where(_waits.verdict.is_not(None) if settled else _waits.verdict.is_(None))
    only_open = settled is False
    order = [_waits.asked_at, _waits.id] if only_open else [_waits.run, _waits.asked_at, _waits.id]
    return await read_page(
        connection,
        query,
        _wait_summary,
        order=order,
        descending=not only_open,
        after=after,
        limit=limit,
    )


def cursor_after(wait: WaitSummary) -> str:
    """Return the cursor from which the open waits go on after this one."""
    return dumps([micros(datetime.fromisoformat(wait.asked_at)), wait.id])


def cursor_before(wait: WaitSummary) -> str:
    """Return the cursor from which the open waits begin with this one, or one just as old."""
    return dumps([micros(datetime.fromisoformat(wait.asked_at)), ""])


def _row_ids_of_trees(run_ids: Collection[str]) -> CompoundSelect[Any]:
    """Select the row ids of the runs with these ids, and of the children whose root they are."""
    named = tables.runs.alias().c
    child = tables.runs.alias().c
    roots = select(named.id).where(named.run_id.in_(list(run_ids)))
    return roots.union_all(select(child.id).where(child.root.in_(roots)))


def _wait_summary(row: Row[Any]) -> WaitSummary:
    details = json.loads(row.details)
    settlement = json.loads(row.settled or "{}")
    return WaitSummary(
        id=row.id,
        topic=row.topic,
        tenant=row.tenant,
        run_id=row.run_id,
        agent=row.agent,
        child_run_id=None if row.asking_run_id == row.run_id else row.asking_run_id,
        tool=row.tool,
        summary=details.get("summary"),
        arguments=details.get("arguments"),
        defaults=details.get("defaults", []),
        question=details.get("question"),
        schema=details.get("schema"),
        reason=details.get("reason"),
        arguments_hash=shown_hash(details),
        approvers=details.get("approvers", []),
        asked_at=timestamp(row.asked_at),
        expires_at=optional_timestamp(row.expires_at),
        verdict=row.verdict,
        by=settlement.get("by"),
        settled_at=optional_timestamp(settlement.get("at")),
        comment=settlement.get("comment"),
        edited_arguments=settlement.get("arguments"),
        signature=settlement.get("signature"),
        quorum=details.get("quorum", 1),
        requested_by=details.get("requested_by"),
        votes=[
            VoteSummary(
                by=vote.by, at=timestamp(vote.at), comment=vote.comment, signature=vote.signature
            )
            for vote in votes_in(details)
        ],
        approved_by=settled.yeses if (settled := settlement_in(row.settled)) else [],
        next_approval_id=settlement.get("replaced_by"),
    )


async def count_open(connection: AsyncConnection, tenants: Tenants) -> dict[str, int]:
    """Count the open waits, by topic."""
    query = (
        select(_waits.topic, func.count())
        .where(among_tenants(_waits.tenant, tenants), _waits.verdict.is_(None))
        .group_by(_waits.topic)
    )
    return dict((await connection.execute(query)).all())


async def sessions(
    connection: AsyncConnection,
    tenants: Tenants,
    *,
    session_id: str | None = None,
    after: str | None = None,
    limit: int = 50,
) -> Page[SessionSummary]:
    """List sessions, the most recently used first."""
    is_turn = (_runs.session_id == _sessions.session_id) & (_runs.tenant == _sessions.tenant)
    # A turn that called no model has cost nothing, which says nothing of those that did.
    unpriced_turns = func.count().filter(_runs.cost.is_(None), _runs.steps > 0)
    cost = case((func.sum(OWN_COST) > 0, func.sum(OWN_COST)), (unpriced_turns == 0, 0))
    query = select(
        _sessions.tenant,
        _sessions.session_id,
        _sessions.updated_at,
        select(func.count()).where(is_turn).scalar_subquery().label("runs"),
        select(cost).where(is_turn).scalar_subquery().label("cost"),
    ).where(
        among_tenants(_sessions.tenant, tenants),
        _equal_if_given(_sessions.session_id, session_id),
    )
    order = [_sessions.updated_at, _sessions.tenant, _sessions.session_id]
    return await read_page(
        connection, query, _session_summary, order=order, descending=True, after=after, limit=limit
    )


def _session_summary(row: Row[Any]) -> SessionSummary:
    return SessionSummary(
        tenant=row.tenant,
        session_id=row.session_id,
        runs=row.runs,
        cost_usd=usd(row.cost),
        updated_at=timestamp(row.updated_at),
    )


async def session_state(connection: AsyncConnection, tenant: str, session_id: str) -> Json:
    """Return a session's state, which is empty if it has none."""
    query = select(_sessions.state).where(
        _sessions.tenant == tenant, _sessions.session_id == session_id
    )
    state: Json = json.loads(await connection.scalar(query) or "{}")
    return state


async def count_waiting(
    connection: AsyncConnection, tenants: Tenants, lines: Collection[str]
) -> dict[str, int]:
    """Count the tenants' runs whose `waiting_on` is each line. An empty line is left out."""
    query = (
        select(_runs.waiting_on, func.count())
        .where(_runs.waiting_on.in_(lines), among_tenants(_runs.tenant, tenants))
        .group_by(_runs.waiting_on)
    )
    return {line: number for line, number in await connection.execute(query) if line}


def among_tenants(column: ColumnElement[str], tenants: Tenants) -> ColumnElement[bool]:
    """Return the condition that a row belongs to one of the tenants."""
    return true() if tenants is None else column.in_(list(tenants))


def between(
    column: ColumnElement[int], since: int | None, until: int | None
) -> ColumnElement[bool]:
    """Return the condition that a time is from `since`, up to but not including `until`."""
    condition: ColumnElement[bool] = true()
    if since is not None:
        condition &= column >= since
    if until is not None:
        condition &= column < until
    return condition


def _equal_if_given(column: ColumnElement[str], value: str | None) -> ColumnElement[bool]:
    return true() if value is None else column == value


def _among_if_given(
    column: ColumnElement[str], values: Collection[str] | None
) -> ColumnElement[bool]:
    return true() if values is None else column.in_(list(values))
