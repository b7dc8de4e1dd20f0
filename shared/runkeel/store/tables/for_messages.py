"""The tables of commands and events that are on their way, or were refused."""

from sqlalchemy import (
    BigInteger,
    Column,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from runkeel.store.tables.columns import counter, metadata, serial

outbox = Table(
    "runkeel_outbox",
    metadata,
    serial(),
    Column("name", Text, nullable=False),
    Column("key", Text, nullable=False),  # "tenant/run_id"
    Column("reply_to", Text),
    Column("body", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    counter("due_at", BigInteger),
    sqlite_autoincrement=True,
)

dead_letters = Table(
    "runkeel_dead_letters",
    metadata,
    serial("number"),  # Renamed to stop 0.1.0 workers.
    Column("delivery", Text, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("command", Text, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("run_id", Text),
    Column("session_id", Text),
    Column("data_subject", Text),
    Column("code", Text, nullable=False),
    Column("message", Text, nullable=False),  # JSON text
    Column("size", Integer, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Column("idempotency_key", Text),  # Of a `complete`, by which an erasure finds it.
    Index("runkeel_dead_letters_delivery", "delivery", unique=True),
    sqlite_autoincrement=True,
)

# The broker of embedded mode. `topic` is a command's name, or "" for an event.
messages = Table(
    "runkeel_messages",
    metadata,
    serial(),
    Column("topic", Text, nullable=False),
    Column("key", Text),
    Column("body", LargeBinary, nullable=False),
    Column("due_at", BigInteger, nullable=False),  # A command's next delivery; an event's end.
    Index("runkeel_messages_topic", "topic", "due_at"),
    sqlite_autoincrement=True,
)

# In embedded mode: where each durable name stands in `messages`.
bookmarks = Table(
    "runkeel_bookmarks",
    metadata,
    Column("name", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),  # The id of the last message that it passed.
    counter("held_until", BigInteger),  # When the lease of the listener with the next one lapses.
)
