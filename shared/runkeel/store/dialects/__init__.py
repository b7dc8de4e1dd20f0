"""All that differs between PostgreSQL and SQLite. No code outside asks which of them it has.

For each database there is a `Connector`, which opens connections and transactions, and a `Dialect`,
which has the statements that cannot be written once for both. `base` declares the two.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from sqlalchemy import URL, ColumnElement, Select, Table, exc, make_url
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.errors import RunkeelError
from runkeel.store.dialects.base import Connector, ConnectorOptions, Dialect, Upsert
from runkeel.store.dialects.postgres import PostgresDialect
from runkeel.store.dialects.postgres_connector import PostgresConnector
from runkeel.store.dialects.postgres_url import read_url
from runkeel.store.dialects.sqlite import SqliteDialect
from runkeel.store.dialects.sqlite_connector import SqliteConnector

_DIALECTS: dict[str, Dialect] = {"postgresql": PostgresDialect(), "sqlite": SqliteDialect()}


def connector_for(url: str, options: ConnectorOptions) -> Connector:
    """Return the connector for a URL as a user gave it. Nothing is opened until it is used."""
    scheme, separator, _ = url.partition("://")
    backend = scheme.partition("+")[0] if separator else None
    if backend in ("postgresql", "postgres"):
        return PostgresConnector(read_url(url), options)
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        parsed = URL.create("unknown")
    if backend == "sqlite" and parsed.database and parsed.database != ":memory:":
        path = Path(parsed.database).expanduser().resolve()
        return SqliteConnector(parsed.set(database=str(path)), options)
    raise RunkeelError("the database URL must be postgresql://USER@HOST/NAME or sqlite:///FILE")


def dialect_of(connection: AsyncConnection) -> Dialect:
    """Return the dialect of the database that a connection leads to."""
    return _DIALECTS[connection.dialect.name]


def upsert(connection: AsyncConnection, table: Table) -> Upsert:
    """Return an INSERT that can be given an `ON CONFLICT` clause."""
    return dialect_of(connection).upsert(table)


def among(
    connection: AsyncConnection, column: ColumnElement[int], ids: Collection[int]
) -> ColumnElement[bool]:
    """Return `column IN ids`, as one prepared statement for any number of ids."""
    return dialect_of(connection).among(column, ids)


def one_of(
    connection: AsyncConnection, column: ColumnElement[int], chosen: Select[Any]
) -> ColumnElement[bool]:
    """Return a condition that locks the chosen rows, and skips those that others have locked."""
    return dialect_of(connection).one_of(column, chosen)
