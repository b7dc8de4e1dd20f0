"""Approvals, questions and unknown outcomes, as rows that people can list and commands can name."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace

from sqlalchemy import insert, select, tuple_, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import VoteCast, WaitOpened, WaitSettled, entry_as_json
from runkeel.core.jsontext import dumps
from runkeel.core.run import Run
from runkeel.core.typed_json import to_json
from runkeel.core.waits import ApprovalWait, UnknownOutcomeWait
from runkeel.store import leases, sent_decisions
from runkeel.store.listings import among_tenants
from runkeel.store.rows import WaitRow, columns_of, fetch_all, fetch_first
from runkeel.store.tables import runs, waits

_SELECT = select(*columns_of(WaitRow, waits))
_IS_OPEN = waits.c.verdict.is_(None)


def row_for(run: Run, row: int, opened: WaitOpened) -> WaitRow:
    """Return the row for a wait that a run opens. `row` is the number of the run's own."""
    call = run.calls.open[opened.call_id]
    validated = call.clearance.validated
    return WaitRow(
        id=opened.wait_id,
        run=row,
        tenant=run.tenant,
        run_id=run.root_run_id,
        agent=run.agent,
        call=opened.call_id,
        topic=opened.topic,
        tool=call.tool,
        fingerprint=validated.fingerprint if validated else None,
        details=dumps(opened.details),
        asked_at=opened.at,
        expires_at=opened.expires_at,
    )


async def add(connection: AsyncConnection, wait: WaitRow) -> None:
    await connection.execute(insert(waits), asdict(wait))


async def add_vote(connection: AsyncConnection, vote: VoteCast) -> None:
    """Record a yes that leaves its wait open. Only the run's owner does, so none is overwritten."""
    its_row = waits.c.id == vote.wait_id
    details = json.loads(
        (await connection.execute(select(waits.c.details).where(its_row))).scalar_one()
    )
    details.setdefault("votes", []).append(to_json(vote))
    await connection.execute(update(waits).where(its_row).values(details=dumps(details)))


async def close(connection: AsyncConnection, settled: WaitSettled) -> None:
    """Record how a wait was settled."""
    settled = replace(settled, given=None)  # It may hold a secret, and only the journal needs it.
    await connection.execute(
        update(waits)
        .where(waits.c.id == settled.wait_id)
        .values(verdict=settled.verdict, settled=dumps(entry_as_json(settled)))
    )
    await sent_decisions.forget_typed(connection, settled.wait_id)


async def find(connection: AsyncConnection, tenant: str, wait: str) -> WaitRow | None:
    """Return one of a tenant's waits by its id, whether it is open or settled."""
    query = _SELECT.where(waits.c.id == wait, waits.c.tenant == tenant)
    return await fetch_first(connection, WaitRow, query)


async def of_run(connection: AsyncConnection, run: int) -> list[WaitRow]:
    """Return all the waits that a run has opened itself, settled ones too."""
    return await fetch_all(connection, WaitRow, _SELECT.where(waits.c.run == run))


async def any_open(connection: AsyncConnection, tenant: str, run_id: str) -> str | None:
    """Return the id of an open wait of a root run or of its children, if there is one."""
    query = select(waits.c.id).where(waits.c.tenant == tenant, waits.c.run_id == run_id, _IS_OPEN)
    wait: str | None = await connection.scalar(query)
    return wait


async def tenants_and_agents_of_open(
    connection: AsyncConnection, tenants: Collection[str] | None
) -> list[tuple[str, str]]:
    """Return each pair of a tenant and an agent that has an open wait, in order."""
    pair = (waits.c.tenant, waits.c.agent)
    query = select(*pair).where(_IS_OPEN, among_tenants(waits.c.tenant, tenants)).distinct()
    return [(tenant, agent) for tenant, agent in await connection.execute(query.order_by(*pair))]


async def open_for_call(connection: AsyncConnection, run: int, call: str) -> WaitRow | None:
    query = _SELECT.where(waits.c.run == run, waits.c.call == call, _IS_OPEN)
    return await fetch_first(connection, WaitRow, query)


async def resolved(connection: AsyncConnection, root: int) -> list[WaitSettled]:
    """Return how the unknown outcomes of a run and its children were settled."""
    family = select(runs.c.id).where((runs.c.id == root) | (runs.c.root == root))
    query = _SELECT.where(waits.c.run.in_(family), waits.c.topic == UnknownOutcomeWait.topic)
    rows = await fetch_all(connection, WaitRow, query)
    return [settlement for row in rows if (settlement := row.settlement)]


async def wake_outdated(
    connection: AsyncConnection, agent: str, pin: str, tools: Mapping[str, str]
) -> None:
    """Wake the runs whose open approvals are for another version of a tool, so that they ask again.

    `tools` gives the fingerprint that each tool has now, for the agent's runs with this pin.
    """
    outdated = select(waits.c.run).where(
        _IS_OPEN,
        waits.c.agent == agent,
        waits.c.topic == ApprovalWait.topic,
        tuple_(waits.c.tool, waits.c.fingerprint).not_in(list(tools.items())),
    )
    await leases.wake(connection, runs.c.id.in_(outdated) & (runs.c.pin == pin))
