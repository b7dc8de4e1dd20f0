"""Many rows in one statement."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, func
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.store.database import is_sqlite


class Columns:
    """`unnest` keeps a statement's text the same for any number of rows, so it is prepared once."""

    def __init__(self, alias: str, first_parameter: int, **types: str) -> None:
        self.names = tuple(types)
        self.next_parameter = first_parameter + len(types)
        arrays = ", ".join(f"${n}::{t}[]" for n, t in enumerate(types.values(), first_parameter))
        self._sql = f"unnest({arrays}) WITH ORDINALITY AS {alias}({', '.join(types)}, n)"

    def __str__(self) -> str:
        return self._sql

    def arrays(self, rows: Sequence[Any]) -> list[list[Any]]:
        return [[getattr(row, name) for row in rows] for name in self.names]


def one_of(
    connection: AsyncConnection, column: ColumnElement[int], chosen: Select[Any]
) -> ColumnElement[bool]:
    """The chosen rows that nobody else has locked."""
    if is_sqlite(connection):
        return column.in_(chosen)
    # As an array it is evaluated once. As `IN` it may be evaluated again and pass its LIMIT, or
    # be joined to a scan of the whole table.
    return column == func.any(
        func.array(chosen.with_for_update(skip_locked=True).scalar_subquery())
    )
