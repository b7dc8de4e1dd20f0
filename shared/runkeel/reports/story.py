"""A run's whole story, as plain JSON."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import Row, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import ChildStarted, Entry
from runkeel.core.jsontext import Json
from runkeel.core.run import Run, Usage, fold
from runkeel.core.times import SECOND, timestamp
from runkeel.reports.timeline import retell
from runkeel.store import files, journal, listings, runs, tables
from runkeel.store.rows import RunRow


async def story(connection: AsyncConnection, tenant: str, run_id: str) -> Json | None:
    """The fields of `listings.run_json`, and the rest of what is known. None if there is no run.

    Of an erased run only the status and the totals are left: `request` is null, the lists empty.
    The parts agree with each other if the connection is a `snapshot`.
    """
    row = await runs.find(connection, tenant, run_id)
    if row is None:
        return None
    entries = [] if row.erased else await journal.read(connection, row.id)
    run, timeline = retell(entries)
    children, rows = await _family(connection, row, entries)
    asked = partial(listings.waits, connection, [tenant], settled=None, rows=[row.id, *rows])
    waits = [wait async for wait in listings.every(asked, None)]
    sizes = await files.listing(connection, row.id)
    usage = run.usage if entries else Usage(steps=row.steps, cost=row.cost)
    return listings.run_json(row) | {
        "parent_run_id": run.parent["run_id"] if run.parent else None,
        "request": _request(run) if entries else None,
        "output": run.output if run.finished else None,
        "error": _error(run, row),
        "usage": usage.public(),
        "working_seconds": run.worked / SECOND,
        "effects": run.effects,
        "timeline": timeline,
        "waits": sorted(waits, key=lambda wait: wait["asked_at"]),
        "plan": run.plan,
        "state": run.state or None,
        "files": [{"path": path, "size": size} for path, size in sizes.items()],
        "children": children,
    }


async def session(
    connection: AsyncConnection, tenant: str, session_id: str, most: int | None
) -> Json | None:
    """A session's state and its latest `most` turns, oldest first. None if there is no session."""
    found = (await listings.sessions(connection, [tenant], session_id=session_id)).items
    turns = []
    latest = partial(listings.runs, connection, [tenant], session_id=session_id)
    async for turn in listings.every(latest, most):
        row = await runs.find(connection, tenant, turn["run_id"])
        run = fold(await journal.read(connection, row.id) if row and not row.erased else ())
        output = run.output if run.finished else None
        turns.append(turn | {"input": run.request.get("input"), "output": output})
    return found[0] | {"turns": turns[::-1]} if found else None


def _request(run: Run) -> Json:
    times = {x: timestamp(run.request[x]) for x in ("not_before", "deadline") if x in run.request}
    return run.request | times


def _error(run: Run, row: RunRow) -> Json | None:
    if run.stop:
        return {"code": run.stop.code, "message": run.stop.message, "retryable": run.stop.retryable}
    return {"code": row.code, "message": "erased", "retryable": False} if row.code else None


async def _family(
    connection: AsyncConnection, row: RunRow, entries: Sequence[Entry]
) -> tuple[list[Json], list[int]]:
    """The tree below the run, and its rows. A branch's `cost_usd` takes in its ended children."""
    # A retried run's journal names children that hang from the run which it continues.
    spawned = {entry.request["run_id"] for entry in entries if isinstance(entry, ChildStarted)}
    own = tables.runs.c
    theirs = select(own.root).where(own.tenant == row.tenant, own.run_id.in_(spawned))
    roots = {row.root or row.id, *(await connection.scalars(theirs) if spawned else ())}
    below: dict[int, list[Row[Any]]] = defaultdict(list)
    for child in await listings.descendants(connection, roots):
        below[row.id if child.run_id in spawned else child.parent].append(child)
    rows: list[int] = []

    def branches(parent: int) -> list[Json]:
        rows.extend(child.id for child in below[parent])
        return [listings.run_json(c) | {"children": branches(c.id)} for c in below[parent]]

    return branches(row.id), rows
