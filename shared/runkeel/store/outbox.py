"""Events that are committed and not yet confirmed by the broker."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Row, bindparam, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.messages.writing import EventDraft
from runkeel.store.clock import NOW, POSTGRES_NOW
from runkeel.store.database import among, is_sqlite
from runkeel.store.tables import outbox

BATCH = 128


class OutboxEvent(NamedTuple):
    run: int
    name: str
    key: str
    reply_to: str | None
    body: str
    created_at: int


def stored(draft: EventDraft, namespace: str, run: int = 0) -> OutboxEvent:
    return OutboxEvent(run, draft.name, draft.key, draft.reply_to, draft.body(namespace), draft.at)


async def add(connection: AsyncConnection, *events: OutboxEvent) -> None:
    if events:
        rows = [
            {name: getattr(event, name) for name in OutboxEvent._fields[1:]} for event in events
        ]
        await connection.execute(insert(outbox), rows)


_DUE = select(outbox.c.id).where(outbox.c.due_at <= NOW).order_by(outbox.c.id).limit(BATCH)
_TAKE = update(outbox).values(due_at=NOW + bindparam("lease")).returning(outbox)
# Every result waits for the first of these, and building a statement costs more than running it.
_TAKE_ON_POSTGRES = f"""
UPDATE runkeel_outbox SET due_at = {POSTGRES_NOW} + $1::int8
WHERE id = ANY(ARRAY(
    SELECT id FROM runkeel_outbox WHERE due_at <= {POSTGRES_NOW}
    ORDER BY id LIMIT {BATCH} FOR UPDATE SKIP LOCKED
))
RETURNING id, name, key, reply_to, body, created_at
"""
_REMOVE_ON_POSTGRES = "DELETE FROM runkeel_outbox WHERE id = ANY($1::int8[])"


async def take(connection: AsyncConnection, lease: int) -> Sequence[Row[Any]]:
    """The oldest due events. Another relay gets them if they are not removed within the lease."""
    if is_sqlite(connection):
        rows = await connection.execute(_TAKE.where(outbox.c.id.in_(_DUE)), {"lease": lease})
    else:
        rows = await connection.exec_driver_sql(_TAKE_ON_POSTGRES, (lease,))
    return sorted(rows, key=lambda row: row.id)


async def remove(connection: AsyncConnection, ids: Collection[int]) -> None:
    if is_sqlite(connection):
        await connection.execute(delete(outbox).where(outbox.c.id.in_(ids)))
    else:
        await connection.exec_driver_sql(_REMOVE_ON_POSTGRES, (tuple(ids),))


async def put_back(connection: AsyncConnection, ids: Collection[int], delay: int) -> None:
    chosen = among(connection, outbox.c.id, ids)
    await connection.execute(update(outbox).where(chosen).values(due_at=NOW + delay))
