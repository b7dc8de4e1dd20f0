"""The kinds of column and index that the tables are made of."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Dialect,
    Index,
    Integer,
    MetaData,
    Text,
    TypeDecorator,
    text,
)

from runkeel.core.status import Status

metadata = MetaData()


class StatusText(TypeDecorator[Status]):
    """A text column that is read as a `Status`."""

    impl = Text
    cache_ok = True

    def process_result_value(self, value: str | None, dialect: Dialect) -> Status | None:
        return None if value is None else Status(value)


def serial(name: str = "id") -> Column[int]:
    """Return an `id` that the database numbers. SQLite does that only for the type INTEGER."""
    return Column(name, BigInteger().with_variant(Integer, "sqlite"), key="id", primary_key=True)


def counter(name: str, kind: type[Integer] = Integer) -> Column[int]:
    return Column(name, kind, nullable=False, server_default=text("0"))


def flag(name: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=text("false"))


def partial_index(name: str, *columns: str | ColumnElement[Any], where: str) -> Index:
    """Return an index of only the rows that meet a condition, which a query has to repeat."""
    condition: dict[str, Any] = {"postgresql_where": text(where), "sqlite_where": text(where)}
    return Index(name, *columns, **condition)
