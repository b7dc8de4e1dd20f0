"""The endpoints that workers have found to be down.

This is only for people to read. Each worker decides by its own breakers.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.times import SECOND, timestamp
from runkeel.store import agents, tables
from runkeel.store.clock import NOW
from runkeel.store.listings import Tenants, count_waiting
from runkeel.store.reportable import Reportable
from runkeel.store.rows import columns_of, fetch_all

# A report that is not repeated for this long is that of a worker which has gone.
LAPSES_AFTER_SECONDS = 30

_outages = tables.outages.c
_HAS_LAPSED = _outages.reported_at < NOW - LAPSES_AFTER_SECONDS * SECOND


class OutageReport(NamedTuple):
    """One worker's report that a model of one of its agents is down."""

    line: str  # The `waiting_on` of the runs that wait for it.
    agent: str
    model: str
    address: str
    since: int


@dataclass(frozen=True, slots=True)
class _OutageRow:
    """A stored `OutageReport`, with the worker that made it."""

    worker: str
    line: str
    agent: str
    model: str
    address: str
    since: int


@dataclass(frozen=True, kw_only=True)
class DownEndpoint(Reportable):
    """A model at an address that is down for at least one worker."""

    model: str
    address: str
    since: str
    agents: list[str]
    workers: int
    line: str
    waiting_runs: int


async def report(
    connection: AsyncConnection, worker: str, reports: Collection[OutageReport]
) -> None:
    """Replace all that a worker has reported, and drop the reports that have lapsed."""
    await connection.execute(delete(tables.outages).where(_outages.worker == worker))
    if reports:
        statement = insert(tables.outages).values(worker=worker, reported_at=NOW)
        await connection.execute(statement, [each._asdict() for each in reports])
    lapsed = select(_outages.worker).where(_HAS_LAPSED).with_for_update(skip_locked=True)
    await connection.execute(delete(tables.outages).where(_outages.worker.in_(lapsed)))


async def current(connection: AsyncConnection, tenants: Tenants) -> list[DownEndpoint]:
    """Return the endpoints that are down for the tenants' agents, the longest outage first."""
    query = select(*columns_of(_OutageRow, tables.outages)).where(~_HAS_LAPSED)
    reports = await fetch_all(connection, _OutageRow, query)
    if not reports:
        return []
    waiting = await count_waiting(connection, tenants, {each.line for each in reports})
    their_agents = await agents.of_tenants(connection, tenants)
    by_line: dict[str, list[_OutageRow]] = defaultdict(list)
    for each in reports:
        # After a hand-over, a tenant's run may wait for the model of an agent that it never named.
        if each.agent in their_agents or each.line in waiting:
            by_line[each.line].append(each)
    endpoints = [
        DownEndpoint(
            model=same[0].model,
            address=same[0].address,
            since=timestamp(min(each.since for each in same)),
            agents=sorted({each.agent for each in same if each.agent in their_agents}),
            workers=len({each.worker for each in same}),
            line=line,
            waiting_runs=waiting.get(line, 0),
        )
        for line, same in by_line.items()
    ]
    return sorted(endpoints, key=lambda endpoint: endpoint.since)
