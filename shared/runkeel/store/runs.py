"""Creating and finding runs. A run's row is also the idempotency record of its request."""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, case, delete, insert, literal, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import (
    Entry,
    RunRequested,
    RunRetried,
    RunStopping,
    decode_page,
    encode_page,
)
from runkeel.core.precedence import Precedence
from runkeel.core.search import search_entry
from runkeel.core.status import FINISHED, Status, require_initial
from runkeel.core.times import SECOND
from runkeel.core.versions import pin_of
from runkeel.store import files, uploads
from runkeel.store.clock import NOW
from runkeel.store.dialects import dialect_of, upsert
from runkeel.store.rows import RunRow, columns_of, fetch_all, fetch_first
from runkeel.store.tables import journal, runs, signals
from runkeel.store.writes import NewRun, RunName

EARLY_CANCEL_SECONDS = 3600

SELECT_RUNS = select(*columns_of(RunRow, runs))


def new_run(requested: RunRequested, request_hash: str) -> NewRun:
    """Return the queued run whose journal begins with this entry."""
    request, parent = requested.request, requested.parent
    preview, keywords = search_entry(request.input, request.metadata)
    return NewRun(
        tenant=request.tenant,
        run_id=request.run_id,
        agent=request.agent,
        request_hash=request_hash,
        page=encode_page([requested]),
        version=requested.version,
        created_at=requested.at,
        session_id=request.session_id,
        data_subject=request.data_subject,
        requested_by=requested.requested_by,
        batch=requested.batch,
        dry_run=request.dry_run,
        agent_version=requested.agent_version,
        pin=pin_of(request.agent, requested.agent_version),
        parent=parent.row if parent else None,
        root=parent.root_row if parent else None,
        deadline=request.deadline,
        priority=requested.priority,
        precedence=Precedence.CHILD if parent else Precedence.NEW,
        preview=preview,
        keywords=keywords,
    )


async def create(
    connection: AsyncConnection, new: Sequence[NewRun], lease: int = 0
) -> dict[RunName, int]:
    """Create runs with the first page of their journals, and return the rows that were made.

    A name that is taken makes no row, and no name may be given twice. A run that is created as
    running gets a lease of `lease` microseconds.
    """
    for run in new:
        require_initial(run.status)
    return await dialect_of(connection).create_runs(connection, new, lease)


def named(tenant: str, run_id: str) -> ColumnElement[bool]:
    """Return the condition that selects a run by its name, for the store's own queries."""
    return (runs.c.run_id == run_id) & (runs.c.tenant == tenant)


async def find(connection: AsyncConnection, tenant: str, run_id: str) -> RunRow | None:
    """Return a run's row. An early cancel that holds the name does not count as a run."""
    query = SELECT_RUNS.where(named(tenant, run_id), runs.c.status != Status.EXPECTED)
    return await fetch_first(connection, RunRow, query)


async def finished_among(connection: AsyncConnection, run_ids: Collection[str]) -> list[RunRow]:
    """Return the runs of any tenant that have one of these ids and have ended."""
    query = SELECT_RUNS.where(runs.c.run_id.in_(run_ids), runs.c.status.in_(FINISHED))
    return await fetch_all(connection, RunRow, query.order_by(runs.c.id))


async def get(connection: AsyncConnection, run: int) -> RunRow:
    """Return the row with this number. The row of a run is never deleted."""
    [row] = await fetch_all(connection, RunRow, SELECT_RUNS.where(runs.c.id == run))
    return row


async def lock(connection: AsyncConnection, run: int) -> RunRow | None:
    """Lock a run's row until the transaction ends, and return it as it now is."""
    query = SELECT_RUNS.where(runs.c.id == run).with_for_update()
    return await fetch_first(connection, RunRow, query)


async def lock_by_name(connection: AsyncConnection, tenant: str, run_id: str) -> RunRow | None:
    """Lock and return the row that holds a name, even if it is only an early cancel."""
    query = SELECT_RUNS.where(named(tenant, run_id)).with_for_update()
    return await fetch_first(connection, RunRow, query)


async def session_id_of(connection: AsyncConnection, run: int) -> str | None:
    session_id: str | None = await connection.scalar(
        select(runs.c.session_id).where(runs.c.id == run)
    )
    return session_id


def version_at_least(version: int) -> ColumnElement[int]:
    """Return the value that raises a run's journal version, and never lowers it."""
    return case((runs.c.version < version, version), else_=runs.c.version)


async def open_below(connection: AsyncConnection, root: int) -> Sequence[int]:
    """Return a root run's unfinished children at any depth, in the order in which to lock them."""
    query = select(runs.c.id).where(runs.c.root == root, runs.c.finished_at.is_(None))
    return (await connection.scalars(query.order_by(runs.c.id))).all()


async def open_children(connection: AsyncConnection, parent: RunRow) -> Sequence[int]:
    """Return the unfinished runs that this one has started itself."""
    query = select(runs.c.id).where(
        runs.c.root == (parent.root or parent.id),
        runs.c.parent == parent.id,
        runs.c.finished_at.is_(None),
    )
    return (await connection.scalars(query.order_by(runs.c.id))).all()


async def expect(
    connection: AsyncConnection, tenant: str, run_id: str, cancel: RunStopping
) -> bool:
    """Keep a `cancel` for a run that has not arrived, under the name that the run will ask for.

    Return False if the name has just been taken.
    """
    row = await connection.scalar(
        upsert(connection, runs)
        .values(
            tenant=tenant,
            run_id=run_id,
            agent="",
            request_hash="",
            version=0,
            status=Status.EXPECTED,
            created_at=NOW,
            wake_at=NOW + EARLY_CANCEL_SECONDS * SECOND,
        )
        .on_conflict_do_nothing()
        .returning(runs.c.id)
    )
    if row is None:
        return False
    await connection.execute(insert(signals).values(run=row, number=1, page=encode_page([cancel])))
    return True


async def take_expected(connection: AsyncConnection, tenant: str, run_id: str) -> list[Entry]:
    """Free a name from the early cancel that holds it, if any, and return the cancel's entries."""
    return await remove_expected(connection, named(tenant, run_id))


async def remove_expected(connection: AsyncConnection, which: ColumnElement[bool]) -> list[Entry]:
    """Delete the early cancels that meet a condition, and return their entries."""
    deleted = await connection.scalars(
        delete(runs).where(which, runs.c.status == Status.EXPECTED).returning(runs.c.id)
    )
    rows = deleted.all()
    if not rows:
        return []
    pages = await connection.scalars(
        delete(signals).where(signals.c.run.in_(rows)).returning(signals.c.page)
    )
    return [entry for page in pages for entry in decode_page(page)]


async def continue_as(
    connection: AsyncConnection, old: RunRow, new: int, entry: RunRetried
) -> None:
    """Make the run `new`, which has only its first page, a retry of `old`.

    It gets the rest of `old`'s journal and then `entry`, with `old`'s files, uploads, totals
    and version.
    """
    later_pages = select(literal(new), journal.c.position, literal(0), journal.c.page).where(
        journal.c.run == old.id, journal.c.position > 0
    )
    await connection.execute(insert(journal).from_select(list(journal.c), later_pages))
    await connection.execute(
        insert(journal).values(run=new, position=old.position, epoch=0, page=encode_page([entry]))
    )
    await files.copy(connection, old.id, new)
    await uploads.share(connection, old.id, new)
    await connection.execute(
        update(runs)
        .where(runs.c.id == new)
        .values(
            position=old.position + 1,
            steps=old.steps,
            cost=old.cost,
            retry_of=old.run_id,
            inherited_cost=old.cost,
            failed_tool_calls=old.failed_tool_calls,
            agent_version=old.agent_version,
            pin=old.pin,
        )
    )
    await connection.execute(
        update(runs).where(runs.c.id == old.id).values(retried_as=entry.run_id)
    )
