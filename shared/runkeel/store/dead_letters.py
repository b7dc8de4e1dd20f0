"""Commands that were refused, kept so that nothing acknowledged is lost."""

import json
import re
from typing import Any

from sqlalchemy import Row, delete, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import dumps
from runkeel.core.times import timestamp
from runkeel.messages.reading import NO_TENANT, Rejected, unwrapped
from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
from runkeel.store.listings import Tenants, among_tenants
from runkeel.store.paging import Page, read_page
from runkeel.store.summaries import DeadLetter
from runkeel.store.tables import dead_letters

MAX_BODY_BYTES = 16 * 1024
MAX_ROWS = 10_000

_NOT_ASCII = re.compile(r"[^\x00-\x7f\udc80-\udcff]+")  # Bytes that are not UTF-8 stay as they are.


async def add(
    connection: AsyncConnection, delivery: str, command: str, body: bytes, why: Rejected
) -> bool:
    """Keep a refused command, and drop the oldest beyond `MAX_ROWS`.

    Return False, and keep nothing, if this delivery was refused before.
    """
    # An erasure searches the bytes of the letters that name nobody, whichever tenant asks for it.
    ids = {} if why.ids.get("tenant") == NO_TENANT else why.ids
    kept = body if "run_id" in ids else _searchable(body)
    number = await connection.scalar(
        upsert(connection, dead_letters)
        .values(
            delivery=delivery,
            at=NOW,
            command=command,
            tenant=ids.get("tenant", "default"),
            run_id=ids.get("run_id"),
            session_id=ids.get("session_id"),
            data_subject=ids.get("data_subject"),
            idempotency_key=ids.get("idempotency_key"),
            code=why.code,
            message=dumps(why.message),
            size=len(body),
            body=kept[:MAX_BODY_BYTES],
        )
        .on_conflict_do_nothing()
        .returning(dead_letters.c.id)
    )
    if number is None:
        return False
    if number > MAX_ROWS:
        await connection.execute(delete(dead_letters).where(dead_letters.c.id <= number - MAX_ROWS))
    return True


async def has(connection: AsyncConnection, delivery: str) -> bool:
    """Return whether a delivery was refused, and its letter is still kept."""
    query = select(dead_letters.c.id).where(dead_letters.c.delivery == delivery)
    return await connection.scalar(query) is not None


def _searchable(body: bytes) -> bytes:
    """Return the start of a command with its ids spelt as `dumps` spells them."""
    text = unwrapped(body)[:MAX_BODY_BYTES].decode(errors="surrogateescape")
    return _NOT_ASCII.sub(lambda found: dumps(found[0])[1:-1], text).encode(
        errors="surrogateescape"
    )


async def drop_older(connection: AsyncConnection, age: int, most: int) -> int:
    """Delete up to `most` that were refused more than `age` microseconds ago. Return how many."""
    old = select(dead_letters.c.id).where(dead_letters.c.at < NOW - age).limit(most)
    deleted = await connection.execute(delete(dead_letters).where(dead_letters.c.id.in_(old)))
    return deleted.rowcount


async def newest_first(
    connection: AsyncConnection, tenants: Tenants, *, after: str | None = None, limit: int = 50
) -> Page[DeadLetter]:
    """List the commands that were refused, newest first."""
    query = select(dead_letters).where(among_tenants(dead_letters.c.tenant, tenants))
    order = [dead_letters.c.id]
    return await read_page(
        connection, query, _dead_letter, order=order, descending=True, after=after, limit=limit
    )


def _dead_letter(row: Row[Any]) -> DeadLetter:
    return DeadLetter(
        id=row.id,
        tenant=row.tenant,
        command=row.command,
        run_id=row.run_id,
        code=row.code,
        size=row.size,
        at=timestamp(row.at),
        message=json.loads(row.message),
        body=row.body.decode(errors="backslashreplace"),
    )
