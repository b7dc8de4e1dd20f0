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

# Nothing is left of these without their content. Somebody may be waiting for any other.
_DROPPED = ("approval.requested", "question.asked", "step.finished")
# A list of what stays, so that a field which is added later is erased.
_KEPT = (
    *("tenant", "agent", "command", "status", "verdict", "by", "tool", "approvers"),
    *("arguments_hash", "usage", "dry_run", "counts", "period", "budget_usd", "spent_usd"),
)


def redacted(event: Json) -> Json | None:
    name, before = event["type"].removeprefix("runkeel."), event["data"]
    if name in _DROPPED:
        return None
    data = {field: x for field, x in before.items() if field in _KEPT or field.endswith("_id")}
    if error := before.get("error"):
        data["error"] = {"code": error["code"], "message": ERASED, "retryable": False}
    if name == "outcome.unknown":
        data["reason"] = ERASED
    if name == "run.finished":
        data = {"output": None, "error": None, "effects": [], "erased": True} | data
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
