"""The tables of erasures."""

from sqlalchemy import (
    BigInteger,
    Column,
    Index,
    Table,
    Text,
)

from runkeel.store.tables.columns import metadata, partial_index, serial

# An `erase`. The row stays as the record that it was done.
erasures = Table(
    "runkeel_erasures",
    metadata,
    serial("number"),  # Renamed to stop 0.1.0 workers.
    Column("identity", Text, nullable=False),  # A hash of the command.
    Column("by", Text),
    Column("echo", Text),  # JSON: the ids for `data.erased`. Null once that is in the outbox.
    Column("counts", Text, nullable=False),  # JSON
    Column("asked_at", BigInteger, nullable=False),
    Column("finished_at", BigInteger),
    Index("runkeel_erasures_identity", "identity", unique=True),
    partial_index("runkeel_erasures_open", "id", where="finished_at IS NULL"),
    sqlite_autoincrement=True,
)

# The root runs that an erasure has yet to erase.
erasing = Table(
    "runkeel_erasing",
    metadata,
    Column("erasure", BigInteger, primary_key=True),
    Column("run", BigInteger, primary_key=True),
)
