"""What people list: runs, waits, sessions and dead letters, as plain JSON, a page at a time.

`tenants` is always asked for. None means every tenant, and an empty collection means none.
"""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Row, Select, func, literal, select, true, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import Json, dumps
from runkeel.core.money import dollars
from runkeel.core.status import FINISHED, OPEN
from runkeel.core.times import timestamp
from runkeel.errors import RunkeelError
from runkeel.store import tables
from runkeel.store.rows import RunRow
from runkeel.store.waits import shown_hash

Tenants = Collection[str] | None
STATUSES = (*OPEN, *FINISHED)

_runs, _waits = tables.runs.c, tables.waits.c


class Page(NamedTuple):
    items: list[Json]
    next: str | None  # Pass it as `after` for the page that follows.


async def runs(
    connection: AsyncConnection,
    tenants: Tenants,
    *,
    agent: str | None = None,
    status: str | None = None,
    run_id: str | None = None,
    session_id: str | None = None,
    since: int | None = None,
    until: int | None = None,
    needs_person: bool = False,
    children: bool = False,
    after: str | None = None,
    limit: int = 50,
) -> Page:
    """Newest first. `since` and `until` bound the time of the request, in microseconds."""
    query = select(tables.runs).where(among_tenants(_runs.tenant, tenants), _with_status(status))
    query = query.where(
        *_equal((_runs.agent, agent), (_runs.run_id, run_id), (_runs.session_id, session_id)),
        *between(_runs.created_at, since, until),
    )
    if needs_person:
        asking = select(_waits.run_id, _waits.tenant).where(_waits.verdict.is_(None))
        query = query.where(tuple_(_runs.run_id, _runs.tenant).in_(asking))
    if not children and run_id is None:
        query = query.where(_runs.parent.is_(None))
    return await _page(connection, query, [_runs.id], run_json, after, limit)


def _with_status(status: str | None) -> ColumnElement[bool]:
    if status is None:
        return _runs.status != "expected"
    if status not in STATUSES:
        raise RunkeelError(f"a status is one of {', '.join(STATUSES)}")
    # Spelt so that the partial indexes on open runs apply, which a bound parameter would prevent.
    named = _runs.status == literal(status, literal_execute=True)
    indexed = {"running": _runs.wake_at, "waiting": _runs.waiting_on}.get(status)
    return named if indexed is None else named & indexed.is_not(None)


def run_json(row: Row[Any] | RunRow) -> Json:
    copied = ("tenant", "run_id", "agent", "status", "code", "session_id", "retried_as", "steps")
    return {name: getattr(row, name) for name in copied} | {
        "waiting_on": row.waiting_on and row.waiting_on.partition(":")[0],
        "cost_usd": usd(row.cost),
        "created_at": timestamp(row.created_at),
        "finished_at": _time(row.finished_at),
        "erased": row.erased,
    }


async def descendants(connection: AsyncConnection, roots: Collection[int]) -> Sequence[Row[Any]]:
    """The rows of every child, at any depth, of these root runs, oldest first."""
    query = select(tables.runs).where(_runs.root.in_(roots)).order_by(_runs.id)
    return (await connection.execute(query)).all()


async def waits(
    connection: AsyncConnection,
    tenants: Tenants,
    *,
    settled: bool | None = False,
    topic: str | None = None,
    agent: str | None = None,
    wait_id: str | None = None,
    run_id: str | None = None,
    rows: Collection[int] | None = None,
    since: int | None = None,
    until: int | None = None,
    after: str | None = None,
    limit: int = 50,
) -> Page:
    """Approvals, questions and unknown outcomes: open ones oldest first, else newest run first.

    `settled=None` gives both. `run_id` takes in what the run's children asked.
    """
    query = select(tables.waits, _runs.run_id.label("asker"))
    query = query.join(tables.runs, _runs.id == _waits.run)
    query = query.where(
        among_tenants(_waits.tenant, tenants),
        *_equal((_waits.topic, topic), (_waits.agent, agent), (_waits.id, wait_id)),
        *between(_waits.asked_at, since, until),
    )
    if run_id is not None:
        named = tables.runs.alias()
        own = select(named.c.id).where(named.c.run_id == run_id)
        below = tables.runs.alias()
        query = query.where(
            _waits.run.in_(own.union_all(select(below.c.id).where(below.c.root.in_(own))))
        )
    if rows is not None:
        query = query.where(_waits.run.in_(rows))
    if settled is not None:
        query = query.where(_waits.verdict.is_not(None) if settled else _waits.verdict.is_(None))
    if settled is False:
        order = [_waits.asked_at, _waits.id]
        return await _page(connection, query, order, _wait_json, after, limit, descending=False)
    order = [_waits.run, _waits.asked_at, _waits.id]
    return await _page(connection, query, order, _wait_json, after, limit)


async def count_open(connection: AsyncConnection, tenants: Tenants) -> dict[str, int]:
    """Open waits, by topic."""
    query = select(_waits.topic, func.count()).group_by(_waits.topic)
    query = query.where(among_tenants(_waits.tenant, tenants), _waits.verdict.is_(None))
    return dict((await connection.execute(query)).all())


def _wait_json(row: Row[Any]) -> Json:
    details, settled = json.loads(row.details), json.loads(row.settled or "{}")
    return {
        **{name: getattr(row, name) for name in ("id", "topic", "tenant", "run_id", "agent")},
        "child_run_id": None if row.asker == row.run_id else row.asker,
        "tool": row.tool,
        **{x: details.get(x) for x in ("summary", "arguments", "question", "schema", "reason")},
        "arguments_hash": shown_hash(details),
        "approvers": details.get("approvers", []),
        "asked_at": timestamp(row.asked_at),
        "expires_at": _time(row.expires_at),
        "verdict": row.verdict,
        "by": settled.get("by"),
        "settled_at": _time(settled.get("at")),
        "comment": settled.get("comment"),
        "edited_arguments": settled.get("arguments"),
        "signature": settled.get("signature"),
    }


async def sessions(
    connection: AsyncConnection,
    tenants: Tenants,
    *,
    session_id: str | None = None,
    after: str | None = None,
    limit: int = 50,
) -> Page:
    """Last used first. `state` is given only for a session that is asked for by name."""
    own = tables.sessions.c
    its_runs = (_runs.session_id == own.session_id) & (_runs.tenant == own.tenant)
    query = select(
        *(own.tenant, own.session_id, own.updated_at),
        select(func.count()).where(its_runs).scalar_subquery().label("runs"),
        select(func.sum(_runs.cost)).where(its_runs).scalar_subquery().label("cost"),
    ).where(among_tenants(own.tenant, tenants))
    if session_id is not None:
        query = query.add_columns(own.state).where(own.session_id == session_id)

    def as_json(row: Row[Any]) -> Json:
        listed = {name: getattr(row, name) for name in ("tenant", "session_id", "runs")}
        listed |= {"cost_usd": usd(row.cost), "updated_at": timestamp(row.updated_at)}
        return listed if session_id is None else listed | {"state": json.loads(row.state or "{}")}

    order = [own.updated_at, own.tenant, own.session_id]
    return await _page(connection, query, order, as_json, after, limit)


async def dead_letters(
    connection: AsyncConnection, tenants: Tenants, *, after: str | None = None, limit: int = 50
) -> Page:
    """Newest first. `body` is the start of the command, of which `size` is the whole length."""

    def as_json(row: Row[Any]) -> Json:
        copied = ("id", "tenant", "command", "run_id", "code", "size")
        return {name: getattr(row, name) for name in copied} | {
            "at": timestamp(row.at),
            "message": json.loads(row.message),
            "body": row.body.decode(errors="backslashreplace"),
        }

    own = tables.dead_letters.c
    query = select(tables.dead_letters).where(among_tenants(own.tenant, tenants))
    return await _page(connection, query, [own.id], as_json, after, limit)


async def every(listing: Callable[..., Awaitable[Page]], most: int | None) -> AsyncIterator[Json]:
    """The items of all pages, or the first `most`."""
    after = None
    while most is None or most > 0:
        items, after = await listing(after=after, limit=min(most or 500, 500))
        for item in items:
            yield item
        if after is None:
            return
        most = None if most is None else most - len(items)


async def _page(
    connection: AsyncConnection,
    query: Select[*tuple[Any, ...]],
    order: Sequence[Column[Any]],
    as_json: Callable[[Row[Any]], Json],
    after: str | None,
    limit: int,
    descending: bool = True,
) -> Page:
    if after is not None:
        here, last = tuple_(*order), tuple_(*_cursor(after, order))
        query = query.where(here < last if descending else here > last)
    query = query.order_by(*(column.desc() if descending else column for column in order))
    rows = (await connection.execute(query.limit(limit + 1))).all()
    cursor = dumps([rows[limit - 1]._mapping[c] for c in order]) if len(rows) > limit else None
    return Page([as_json(row) for row in rows[:limit]], cursor)


def _cursor(text: str, order: Sequence[Column[Any]]) -> list[ColumnElement[Any]]:
    try:
        pairs = list(zip(json.loads(text), order, strict=True))
    except (ValueError, TypeError, RecursionError):
        pairs = []
    if not pairs or not all(_fits(value, column) for value, column in pairs):
        raise RunkeelError("that page does not exist: start again from the first")
    return [literal(value, column.type) for value, column in pairs]


def _fits(value: Any, column: Column[Any]) -> bool:
    if type(value) is not column.type.python_type:
        return False
    return value.isprintable() if isinstance(value, str) else abs(value) < 2**63


def among_tenants(column: ColumnElement[str], tenants: Tenants) -> ColumnElement[bool]:
    return true() if tenants is None else column.in_(list(tenants))


def between(
    column: ColumnElement[int], since: int | None, until: int | None
) -> list[ColumnElement[bool]]:
    """From `since`, up to but not including `until`."""
    return [
        *([] if since is None else [column >= since]),
        *([] if until is None else [column < until]),
    ]


def _equal(*pairs: tuple[ColumnElement[str], str | None]) -> list[ColumnElement[bool]]:
    return [column == value for column, value in pairs if value is not None]


def usd(nanos: int | None) -> str | None:
    return None if nanos is None else dollars(int(nanos))


def _time(at: int | None) -> str | None:
    return None if at is None else timestamp(at)
