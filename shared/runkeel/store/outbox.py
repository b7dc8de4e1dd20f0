"""Events that are committed and not yet confirmed by the broker."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Row, bindparam, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.messages.writing import Draft
from runkeel.store.bulk import one_of
from runkeel.store.clock import NOW
from runkeel.store.database import among
from runkeel.store.tables import outbox

BATCH = 128


class Stored(NamedTuple):
    run: int
    name: str
    key: str
    reply_to: str | None
    body: str
    created_at: int


def stored(draft: Draft, namespace: str, run: int = 0) -> Stored:
    return Stored(run, draft.name, draft.key, draft.reply_to, draft.body(namespace), draft.at)


async def add(connection: AsyncConnection, *events: Stored) -> None:
    if events:
        rows = [{name: getattr(event, name) for name in Stored._fields[1:]} for event in events]
        await connection.execute(insert(outbox), rows)


_DUE = select(outbox.c.id).where(outbox.c.due_at <= NOW).order_by(outbox.c.id).limit(BATCH)
_TAKE = update(outbox).values(due_at=NOW + bindparam("lease")).returning(outbox)


async def take(connection: AsyncConnection, lease: int) -> Sequence[Row[Any]]:
    """The oldest due events. Another relay gets them if they are not removed within the lease."""
    taking = _TAKE.where(one_of(connection, outbox.c.id, _DUE))
    return sorted(await connection.execute(taking, {"lease": lease}), key=lambda row: row.id)


async def remove(connection: AsyncConnection, ids: Collection[int]) -> None:
    await connection.execute(delete(outbox).where(among(connection, outbox.c.id, ids)))


async def put_back(connection: AsyncConnection, ids: Collection[int], delay: int) -> None:
    chosen = among(connection, outbox.c.id, ids)
    await connection.execute(update(outbox).where(chosen).values(due_at=NOW + delay))
