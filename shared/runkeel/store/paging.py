"""Reading a listing one page at a time.

A page's cursor is the sort key of its last row, so a late page costs no more than the first.
"""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, Row, Select, literal, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import dumps
from runkeel.errors import InvalidQuery

Item = TypeVar("Item")

LARGEST_PAGE = 500


@dataclass(frozen=True)
class Page(Generic[Item]):
    """Some items of a listing, and the way to those that follow."""

    items: list[Item]
    next_cursor: str | None = None  # Pass it as `after`. None on the last page.


async def collect(
    listing: Callable[..., Awaitable[Page[Item]]], limit: int | None = None
) -> list[Item]:
    """Return the items of all of a listing's pages, or only the first `limit`."""
    items: list[Item] = []
    cursor = None
    while limit is None or len(items) < limit:
        size = LARGEST_PAGE if limit is None else min(limit - len(items), LARGEST_PAGE)
        page = await listing(after=cursor, limit=size)
        items += page.items
        cursor = page.next_cursor
        if cursor is None:
            break
    return items


async def read_page(
    connection: AsyncConnection,
    query: Select[*tuple[Any, ...]],
    to_item: Callable[[Row[Any]], Item],
    *,
    order: Sequence[ColumnElement[Any]],
    descending: bool,
    after: str | None,
    limit: int,
) -> Page[Item]:
    """Return the page of a query that follows the cursor `after`.

    The columns of `order` must together identify a row.
    """
    if after is not None:
        sort_key = tuple_(*order)
        last_seen = tuple_(*_parse_cursor(after, order))
        query = query.where(sort_key < last_seen if descending else sort_key > last_seen)
    query = query.order_by(*(column.desc() if descending else column for column in order))
    # One row more than is wanted shows whether another page follows.
    rows = (await connection.execute(query.limit(limit + 1))).all()
    items = [to_item(row) for row in rows[:limit]]
    if len(rows) <= limit:
        return Page(items)
    last_row = rows[limit - 1]._mapping
    return Page(items, next_cursor=dumps([last_row[column] for column in order]))


def _parse_cursor(cursor: str, order: Sequence[ColumnElement[Any]]) -> list[ColumnElement[Any]]:
    """Return a cursor's values. It comes back in a page's address, so it may be any text."""
    try:
        pairs = list(zip(json.loads(cursor), order, strict=True))
    except (ValueError, TypeError, RecursionError):
        pairs = []
    if not pairs or not all(_fits_column(value, column) for value, column in pairs):
        raise InvalidQuery("that page does not exist: start again from the first")
    return [literal(value, column.type) for value, column in pairs]


def _fits_column(value: Any, column: ColumnElement[Any]) -> bool:
    """Return whether the database could compare the value with the column without an error."""
    if type(value) is not column.type.python_type:
        return False
    return value.isprintable() if isinstance(value, str) else abs(value) < 2**63
