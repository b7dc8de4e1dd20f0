"""Commands that were refused, kept so that nothing acknowledged is lost."""

from sqlalchemy import delete
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import dumps
from runkeel.messages.reading import Rejected
from runkeel.store.clock import NOW
from runkeel.store.database import upsert
from runkeel.store.tables import dead_letters

MAX_BODY_BYTES = 16 * 1024
MAX_ROWS = 10_000


async def add(
    connection: AsyncConnection, delivery: str, command: str, body: bytes, why: Rejected
) -> bool:
    """False if this delivery was refused before."""
    row = await connection.scalar(
        upsert(connection, dead_letters)
        .values(delivery=delivery, at=NOW, command=command, code=why.code)
        .values(tenant=why.ids.get("tenant", "default"))
        .values({name: why.ids.get(name) for name in ("run_id", "session_id", "data_subject")})
        .values(message=dumps(why.message), size=len(body), body=body[:MAX_BODY_BYTES])
        .on_conflict_do_nothing()
        .returning(dead_letters.c.id)
    )
    if row is not None and row > MAX_ROWS:
        await connection.execute(delete(dead_letters).where(dead_letters.c.id <= row - MAX_ROWS))
    return row is not None
