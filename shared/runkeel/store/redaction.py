"""Taking content out of the events that the database still holds."""

import json
from collections.abc import Collection

from sqlalchemy import delete, exists, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import Json, dumps
from runkeel.store.clock import NOW
from runkeel.store.database import is_sqlite
from runkeel.store.tables import messages, outbox
from runkeel.store.tombstones import ERASED

# Somebody may be waiting for these, so they are still delivered. The others are dropped.
_STILL_OWED = (
    *("run.finished", "command.rejected", "approval.decided", "outcome.unknown"),
    *("data.erased", "budget.warning"),
)
_CONTENT = ("metadata", "output", "arguments", "comment", "data_subject")


def redacted(event: Json) -> Json | None:
    name = event["type"].removeprefix("runkeel.")
    if name not in _STILL_OWED:
        return None
    data = {field: value for field, value in event["data"].items() if field not in _CONTENT}
    if data.get("error"):
        data["error"] = data["error"] | {"message": ERASED, "retryable": False}
    if name == "outcome.unknown":
        data["reason"] = ERASED
    if name == "run.finished":
        data |= {"output": None, "effects": [], "erased": True}
    return event | {"data": data}


async def in_flight(connection: AsyncConnection, keys: Collection[str]) -> bool:
    """Whether a relay holds one of these events, and may be about to store it in this file."""
    taken = exists().where(outbox.c.key.in_(keys), outbox.c.due_at > NOW)
    return is_sqlite(connection) and bool(await connection.scalar(select(taken)))


async def redact(connection: AsyncConnection, keys: Collection[str], only: str = "") -> int:
    """Redact the events with these keys, or those of one name. Returns how many changed."""
    count = 0
    for table in (outbox, messages):
        for row in (await connection.execute(select(table).where(table.c.key.in_(keys)))).all():
            event = json.loads(row.body)
            if not event["type"].endswith(only) or (left := redacted(event)) == event:
                continue
            body = dumps(left) if table is outbox else dumps(left).encode()
            change = update(table).values(body=body) if left else delete(table)
            await connection.execute(change.where(table.c.id == row.id))
            count += 1
    return count
