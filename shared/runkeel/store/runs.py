"""Creating runs. The row is the request's idempotency record."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Row, delete, insert, literal, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import (
    JOURNAL_VERSION,
    Entry,
    RunRequested,
    RunRetried,
    RunStopping,
    decode_page,
    encode_page,
)
from runkeel.core.times import SECOND
from runkeel.store.bulk import Columns
from runkeel.store.clock import NOW, POSTGRES_NOW
from runkeel.store.database import is_sqlite, upsert
from runkeel.store.tables import files, journal, runs, signals

EARLY_CANCEL_SECONDS = 3600


@dataclass(slots=True)
class NewRun:
    tenant: str
    run_id: str
    agent: str
    request_hash: str
    page: str
    created_at: int
    session_id: str | None = None
    data_subject: str | None = None
    parent: int | None = None
    root: int | None = None
    status: str = "queued"
    owner: str | None = None
    epoch: int = 0


def new_run(requested: RunRequested, request_hash: str) -> NewRun:
    request, parent = requested.request, requested.parent or {}
    return NewRun(
        *(request["tenant"], request["run_id"], request["agent"], request_hash),
        *(encode_page([requested]), requested.at),
        *(request.get("session_id"), request.get("data_subject")),
        *(parent.get("id"), parent.get("root")),
    )


_N = Columns(
    "new", 2, tenant="text", run_id="text", agent="text", request_hash="text", created_at="int8",
    session_id="text", data_subject="text", parent="int8", root="int8", status="text",
    owner="text", epoch="int4", page="text",
)  # fmt: skip
_STORED = _N.names[:-1]

_CREATE = f"""
WITH new AS (SELECT * FROM {_N}), made AS (
    INSERT INTO runkeel_runs ({", ".join(_STORED)}, version, position, wake_at)
    SELECT {", ".join(_STORED)}, {JOURNAL_VERSION}, 1,
        CASE WHEN status = 'running' THEN {POSTGRES_NOW} + $1::int8 END
    FROM new ORDER BY n
    ON CONFLICT (run_id, tenant) DO NOTHING
    RETURNING id, tenant, run_id
), paged AS (
    INSERT INTO runkeel_journal (run, position, epoch, page)
    SELECT id, 0, 0, page FROM made JOIN new USING (tenant, run_id)
)
SELECT * FROM made
"""


async def create(
    connection: AsyncConnection, new: Sequence[NewRun], lease: int = 0
) -> dict[tuple[str, str], int]:
    """The rows that were made. A name that is taken makes none. No name may be given twice."""
    if not is_sqlite(connection):
        rows = await connection.exec_driver_sql(_CREATE, (lease, *_N.arrays(new)))
        return {(row.tenant, row.run_id): row.id for row in rows}
    values = [
        {name: getattr(each, name) for name in _STORED}
        | {"version": JOURNAL_VERSION, "position": 1}
        | {"wake_at": each.created_at + lease if each.status == "running" else None}
        for each in new
    ]
    statement = upsert(connection, runs).on_conflict_do_nothing()
    rows = await connection.execute(statement.returning(runs), values)
    made = {(row.tenant, row.run_id): row.id for row in rows}
    pages = [
        {"run": made[name], "position": 0, "epoch": 0, "page": each.page}
        for each in new
        if (name := (each.tenant, each.run_id)) in made
    ]
    if pages:
        await connection.execute(insert(journal), pages)
    return made


def named(tenant: str, run_id: str) -> ColumnElement[bool]:
    return (runs.c.run_id == run_id) & (runs.c.tenant == tenant)


async def find(connection: AsyncConnection, tenant: str, run_id: str) -> Row[Any] | None:
    query = select(runs).where(named(tenant, run_id), runs.c.status != "expected")
    return (await connection.execute(query)).first()


async def lock(connection: AsyncConnection, run: ColumnElement[bool]) -> Row[Any] | None:
    return (await connection.execute(select(runs).where(run).with_for_update())).first()


async def open_below(connection: AsyncConnection, root: int) -> Sequence[int]:
    query = select(runs.c.id).where(runs.c.root == root, runs.c.finished_at.is_(None))
    return (await connection.scalars(query.order_by(runs.c.id))).all()


async def expect(
    connection: AsyncConnection, tenant: str, run_id: str, cancel: RunStopping
) -> bool:
    """Keep a `cancel` for a run that has not arrived, under the name that the run will ask for."""
    values = {"tenant": tenant, "run_id": run_id, "agent": "", "request_hash": "", "version": 0}
    row = await connection.scalar(
        upsert(connection, runs)
        .values(status="expected", created_at=NOW, **values)
        .values(wake_at=NOW + EARLY_CANCEL_SECONDS * SECOND)
        .on_conflict_do_nothing()
        .returning(runs.c.id)
    )
    if row is not None:
        await connection.execute(
            insert(signals).values(run=row, number=1, page=encode_page([cancel]))
        )
    return row is not None


async def take_expected(connection: AsyncConnection, which: ColumnElement[bool]) -> list[Entry]:
    """Remove kept cancels, and return them."""
    gone = delete(runs).where(which, runs.c.status == "expected").returning(runs.c.id)
    rows = list(await connection.scalars(gone))
    kept = delete(signals).where(signals.c.run.in_(rows)).returning(signals.c.page)
    return [x for page in await connection.scalars(kept) for x in decode_page(page)] if rows else []


async def continue_as(
    connection: AsyncConnection, old: Row[Any], new: int, entry: RunRetried
) -> None:
    """Give the run `new`, which has its first page, the rest of `old`'s journal and its files."""
    pages = select(literal(new), journal.c.position, literal(0), journal.c.page)
    pages = pages.where(journal.c.run == old.id, journal.c.position > 0)
    await connection.execute(insert(journal).from_select(list(journal.c), pages))
    last = {"run": new, "position": old.position, "epoch": 0, "page": encode_page([entry])}
    await connection.execute(insert(journal), last)
    kept = select(literal(new), files.c.path, files.c.content).where(files.c.run == old.id)
    await connection.execute(insert(files).from_select(list(files.c), kept))
    totals = {"position": old.position + 1, "steps": old.steps, "cost": old.cost}
    await connection.execute(
        update(runs).where(runs.c.id == new).values(version=old.version, **totals)
    )
    await connection.execute(
        update(runs).where(runs.c.id == old.id).values(retried_as=entry.run_id)
    )
