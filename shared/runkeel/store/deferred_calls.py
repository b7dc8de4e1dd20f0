"""The calls that wait for a `complete`, copied from the journals so that they can be listed."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, Select, delete, func, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import WaitOpened
from runkeel.core.times import optional_timestamp, timestamp
from runkeel.store import tables
from runkeel.store.listings import Tenants, among_tenants
from runkeel.store.paging import Page, read_page
from runkeel.store.reportable import Reportable

_calls = tables.deferred_calls.c
_runs = tables.runs.c


@dataclass(frozen=True, kw_only=True)
class DeferredCall(Reportable):
    """A call whose tool has started a job elsewhere, and whose result has not come."""

    tenant: str
    run_id: str
    agent: str
    tool: str
    idempotency_key: str
    deferred_at: str
    expires_at: str | None


async def add(connection: AsyncConnection, tenant: str, run: int, opened: WaitOpened) -> None:
    await connection.execute(
        insert(tables.deferred_calls).values(
            run=run,
            call=opened.call_id,
            tenant=tenant,
            tool=opened.details["tool"],
            idempotency_key=opened.details["idempotency_key"],
            deferred_at=opened.at,
            expires_at=opened.expires_at,
        )
    )


async def remove(connection: AsyncConnection, run: int, call: str) -> None:
    await connection.execute(
        delete(tables.deferred_calls).where(_calls.run == run, _calls.call == call)
    )


async def oldest_first(
    connection: AsyncConnection,
    tenants: Tenants,
    *,
    tool: str | None = None,
    after: str | None = None,
    limit: int = 50,
) -> Page[DeferredCall]:
    """List the calls that are still waiting."""
    query = _of_open_runs(select(tables.deferred_calls, _runs.run_id, _runs.agent), tenants)
    if tool is not None:
        query = query.where(_calls.tool == tool)
    order = [_calls.deferred_at, _calls.run, _calls.call]
    return await read_page(
        connection, query, _deferred_call, order=order, descending=False, after=after, limit=limit
    )


async def count_by_tool(connection: AsyncConnection, tenants: Tenants) -> dict[str, int]:
    query = _of_open_runs(select(_calls.tool, func.count()), tenants)
    return dict((await connection.execute(query.group_by(_calls.tool).order_by(_calls.tool))).all())


def _of_open_runs(query: Select[*tuple[Any, ...]], tenants: Tenants) -> Select[*tuple[Any, ...]]:
    """Narrow a query. A run whose journal was damaged ends without settling its calls."""
    return query.join_from(tables.deferred_calls, tables.runs, _runs.id == _calls.run).where(
        among_tenants(_calls.tenant, tenants), _runs.finished_at.is_(None)
    )


def _deferred_call(row: Row[Any]) -> DeferredCall:
    return DeferredCall(
        tenant=row.tenant,
        run_id=row.run_id,
        agent=row.agent,
        tool=row.tool,
        idempotency_key=row.idempotency_key,
        deferred_at=timestamp(row.deferred_at),
        expires_at=optional_timestamp(row.expires_at),
    )
