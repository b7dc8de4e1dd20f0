"""Approvals, questions and unknown outcomes, as rows that people can list and commands can name."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Row, insert, select, tuple_, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import WaitOpened, WaitSettled, entry_as_json
from runkeel.core.jsontext import Json, digest, dumps
from runkeel.core.run import Run
from runkeel.store import leases
from runkeel.store.tables import runs, waits


def row_for(run: Run, row: int, asked: WaitOpened) -> Json:
    call = run.open_calls[asked.call]
    return {
        "id": asked.wait,
        "run": row,
        "tenant": run.tenant,
        "run_id": run.parent["root_run_id"] if run.parent else run.run_id,
        "agent": run.agent,
        "call": asked.call,
        "topic": asked.topic,
        "tool": call.tool,
        "fingerprint": call.vetted.fingerprint if call.vetted else None,
        "details": dumps(asked.details),
        "asked_at": asked.at,
        "expires_at": asked.expires_at,
    }


def shown_hash(details: Json) -> str | None:
    """What a signature is bound to. An erasure leaves the hash in place of the arguments."""
    return digest(details["arguments"]) if "arguments" in details else details.get("arguments_hash")


async def add(connection: AsyncConnection, values: Json) -> None:
    await connection.execute(insert(waits), values)


async def close(connection: AsyncConnection, settled: WaitSettled) -> None:
    values = {"verdict": settled.verdict, "settled": dumps(entry_as_json(settled))}
    await connection.execute(update(waits).where(waits.c.id == settled.wait).values(values))


async def find(connection: AsyncConnection, tenant: str, wait: str) -> Row[Any] | None:
    query = select(waits).where(waits.c.id == wait, waits.c.tenant == tenant)
    return (await connection.execute(query)).first()


async def any_open(connection: AsyncConnection, tenant: str, run_id: str) -> str | None:
    named = (waits.c.tenant == tenant) & (waits.c.run_id == run_id)
    wait = await connection.scalar(select(waits.c.id).where(named, waits.c.verdict.is_(None)))
    return str(wait) if wait else None


async def resolved(connection: AsyncConnection, root: int) -> dict[str, str]:
    """The verdicts on the unknown outcomes of a run and its children."""
    tree = select(runs.c.id).where((runs.c.id == root) | (runs.c.root == root))
    query = select(waits).where(waits.c.run.in_(tree), waits.c.topic == "unknown")
    return {row.id: row.verdict for row in await connection.execute(query)}


async def wake_outdated(connection: AsyncConnection, agent: str, tools: Mapping[str, str]) -> None:
    """Wake the runs whose open approvals are for another version of a tool, to ask again."""
    outdated = select(waits.c.run).where(
        waits.c.verdict.is_(None),
        waits.c.agent == agent,
        waits.c.topic == "approval",
        tuple_(waits.c.tool, waits.c.fingerprint).not_in(list(tools.items())),
    )
    await leases.wake(connection, runs.c.id.in_(outdated))
