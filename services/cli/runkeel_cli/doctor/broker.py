"""Whether the broker answers, is prepared, and keeps what it confirms."""

from collections.abc import AsyncIterator

from runkeel.brokers.embedded import Embedded
from runkeel.brokers.registry import open_broker
from runkeel.store.database import Database
from runkeel_cli.doctor import Finding
from runkeel_worker.settings import Settings

# What a client has no way to check, by the start of the URL's scheme.
_NOT_CHECKED = {
    ("nats", "tls"): "Not checked: sync_interval, which guards against a power cut.",
    ("amqp",): "Not checked: the queues' arguments and policies.",
}


async def check(db: Database | None, settings: Settings) -> AsyncIterator[Finding]:
    """Check the broker or, if there is none, that the database can carry the messages."""
    if not settings.broker_url:
        if db is not None:
            Embedded(db)  # It refuses PostgreSQL.
            yield Finding("ok", "There is none: messages pass through the SQLite file.")
        return
    broker = open_broker(settings.broker_url, settings.namespace)
    try:
        await broker.connect()
        faults = await broker.diagnose()
    finally:
        await broker.close()
    for fault in faults:
        # A hosted broker may keep its settings to itself, and be right all the same.
        yield Finding("warning" if " hides its " in fault else "problem", fault)
    if not faults:
        url = settings.broker_url.lower()
        notes = (note for schemes, note in _NOT_CHECKED.items() if url.startswith(schemes))
        yield Finding("ok", " ".join(["It is prepared, and keeps what it confirms.", *notes]))
