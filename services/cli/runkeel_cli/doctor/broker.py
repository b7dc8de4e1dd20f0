"""Whether the broker answers, is prepared, and keeps what it confirms."""

from collections.abc import AsyncIterator

from runkeel.brokers.embedded import Embedded
from runkeel.brokers.registry import caveat_about, open_broker, protocol_of
from runkeel.store.database import Database
from runkeel.worker.settings import Settings
from runkeel_cli.doctor import Finding

# What a client has no way to check, by the broker's protocol.
_NOT_CHECKED = {
    "nats": "Not checked: sync_interval, which guards against a power cut.",
    "amqp": "Not checked: the queues' arguments and policies.",
    "kafka": "Not checked: the rights to publish, and to join the group.",
}


async def check(db: Database | None, settings: Settings) -> AsyncIterator[Finding]:
    """Check the broker or, if there is none, that the database can carry the messages."""
    if not settings.broker_url:
        if db is not None:
            Embedded(db)  # It refuses PostgreSQL.
            yield Finding("ok", "There is none: messages pass through the SQLite file.")
        return
    if caveat := caveat_about(settings.broker_url):
        yield Finding("warning", caveat)
    broker = open_broker(settings.broker_url, settings.namespace)
    try:
        await broker.connect()
        faults = await broker.diagnose()
    finally:
        await broker.close()
    for fault in faults:
        yield Finding("problem" if fault.certain else "warning", fault.message)
    if not faults:
        note = _NOT_CHECKED.get(protocol_of(settings.broker_url), "")
        yield Finding("ok", f"It is prepared, and keeps what it confirms. {note}".rstrip())
