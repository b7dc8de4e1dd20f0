"""Taking content out of the events that the database still holds."""

import json
from collections.abc import Collection

from sqlalchemy import Table, delete, exists, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import Json, dumps
from runkeel.core.waits import WAIT_TYPES
from runkeel.store.clock import NOW
from runkeel.store.dialects import dialect_of
from runkeel.store.tables import messages, outbox
from runkeel.store.tombstones import ERASED

# Nothing is left of these without their content. Somebody may be waiting for any other event.
_DROPPED_EVENTS = {"step.finished"} | {
    wait.opened_event.event_name
    for wait in WAIT_TYPES.values()
    if wait.opened_event and not wait.outlives_the_run
}

# This lists what stays and not what goes, so that a field which is added later is erased.
_KEPT_FIELDS = (
    "tenant",
    "agent",
    "agent_version",
    "command",
    "status",
    "verdict",
    "by",
    "tool",
    "approvers",
    "approved_by",
    "quorum",
    "missing",
    "arguments_hash",
    "idempotency_key",
    "usage",
    "dry_run",
    "what_if_of",
    "batch",
    "counts",
    "schedule",
    "action",
    "period",
    "budget_usd",
    "spent_usd",
)


def redacted(event: Json) -> Json | None:
    """Return an event without its content, or None if it would then say nothing."""
    name = event["type"].removeprefix("runkeel.")
    if name in _DROPPED_EVENTS:
        return None
    data = {
        field: value
        for field, value in event["data"].items()
        if field in _KEPT_FIELDS or field.endswith("_id")
    }
    if error := event["data"].get("error"):
        data["error"] = {"code": error["code"], "message": ERASED, "retryable": False}
    if name == "outcome.unknown":
        data["reason"] = ERASED
    if name == "run.finished":
        data = {"output": None, "error": None, "effects": [], "erased": True} | data
    return event | {"data": data}


async def in_flight(connection: AsyncConnection, keys: Collection[str]) -> bool:
    """Return whether a relay holds an event with one of these keys, and may yet store it here.

    In embedded mode the broker is a table of the same database, so an event that is published
    after the redaction would bring the content back.
    """
    if not dialect_of(connection).can_host_broker:
        return False
    taken = exists().where(outbox.c.key.in_(keys), outbox.c.due_at > NOW)
    return bool(await connection.scalar(select(taken)))


async def redact(
    connection: AsyncConnection, tenant: str, keys: Collection[str], only: str = ""
) -> int:
    """Redact a tenant's events with these keys, or `only` those of one name, and count them."""
    changed = 0
    for table in (outbox, messages):
        stored = await connection.execute(
            select(table.c.id, table.c.key, table.c.body).where(table.c.key.in_(keys))
        )
        for row in stored.all():
            event = json.loads(row.body)
            if not event["type"].endswith(only):
                continue
            if _may_be_anothers(row.key, event) and event["data"]["tenant"] != tenant:
                continue
            remainder = redacted(event)
            if remainder != event:
                await _replace(connection, table, row.id, remainder)
                changed += 1
    return changed


def _may_be_anothers(key: str, event: Json) -> bool:
    """Return whether an erasure in another tenant could have found this event by its key.

    The key is `tenant/run_id`, and either part may hold a slash. And the key of `default` with no
    run is also that of every command that could not be read, whoever sent it.
    """
    names_something = any(field.endswith("_id") for field in event["data"])
    return key.count("/") > 1 or (key == "default/" and names_something)


async def _replace(connection: AsyncConnection, table: Table, row: int, event: Json | None) -> None:
    """Store what is left of an event, or delete it if nothing is."""
    if event is None:
        await connection.execute(delete(table).where(table.c.id == row))
        return
    body = dumps(event) if table is outbox else dumps(event).encode()
    await connection.execute(update(table).where(table.c.id == row).values(body=body))
