"""Events that are committed and not yet confirmed by the broker."""

from collections.abc import Collection

from sqlalchemy import insert, tuple_, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.wire.events import EventData
from runkeel.messages.envelopes import EventDraft
from runkeel.store.clock import NOW
from runkeel.store.dialects import among, dialect_of
from runkeel.store.dialects.base import OUTBOX_BATCH
from runkeel.store.rows import OutboxRow
from runkeel.store.tables import outbox
from runkeel.store.writes import EVENT_COLUMNS, OutboxEvent, values_of

BATCH = OUTBOX_BATCH


def stored(
    draft: EventDraft[EventData], namespace: str, run: int = 0, *, created_at: int | None = None
) -> OutboxEvent:
    """Return an event as the outbox holds it.

    `run` is for an event that goes with an append. `created_at` is for one that is sent again
    long after it happened, which would otherwise seem to have been stuck in the outbox.
    """
    return OutboxEvent(
        run=run,
        name=draft.name,
        key=draft.key,
        reply_to=draft.reply_to,
        body=draft.body(namespace),
        created_at=draft.at if created_at is None else created_at,
    )


async def add(connection: AsyncConnection, *events: OutboxEvent) -> None:
    """Put events in the outbox. Those that go with an append are added by the append itself."""
    if events:
        rows = [values_of(event, EVENT_COLUMNS) for event in events]
        await connection.execute(insert(outbox), rows)


async def take(connection: AsyncConnection, lease: int) -> list[OutboxRow]:
    """Take up to `BATCH` of the events that are due, oldest first.

    Another relay gets them if they are not removed within `lease` microseconds.
    """
    events = await dialect_of(connection).take_events(connection, lease)
    return sorted(events, key=lambda event: event.id)


async def remove(connection: AsyncConnection, ids: Collection[int]) -> None:
    """Delete events that the broker has confirmed.

    The commit need not outlive a crash, so nothing else may be written in its transaction.
    """
    await dialect_of(connection).remove_events(connection, ids)


async def put_back(connection: AsyncConnection, ids: Collection[int], delay: int) -> None:
    """Make events that could not be published due again, in `delay` microseconds."""
    await connection.execute(
        update(outbox).where(among(connection, outbox.c.id, ids)).values(due_at=NOW + delay)
    )


async def release(connection: AsyncConnection, events: Collection[OutboxEvent]) -> None:
    """Make events due at once that were stored under a lease, when their ids are not known."""
    stamps = [(event.key, event.created_at) for event in events]
    is_one_of_them = tuple_(outbox.c.key, outbox.c.created_at).in_(stamps)
    await connection.execute(update(outbox).where(is_one_of_them).values(due_at=0))
