"""Many rows in one PostgreSQL statement, sent as one array for each column."""

from collections.abc import Collection, Sequence
from operator import attrgetter
from typing import Any, Generic, TypeVar, get_args, get_type_hints

from runkeel.core.status import Status

Item = TypeVar("Item")

_SQL_TYPES = {int: "int8", bool: "bool", str: "text", Status: "text"}


class Unnest(Generic[Item]):
    """A table in a FROM clause that has a column for each attribute of a type, and `ordinal`.

    Unlike VALUES, it keeps the statement's text the same for any number of rows, so the statement
    is prepared once. For one row the arrays cost more than the work does, so `sql_for_one` is the
    same table with a plain parameter for each column.
    """

    def __init__(
        self, item_type: type[Item], alias: str, first_parameter: int, omit: Collection[str] = ()
    ) -> None:
        hints = {name: hint for name, hint in get_type_hints(item_type).items() if name not in omit}
        parameters = [
            f"${number}::{_sql_type(hint)}"
            for number, hint in enumerate(hints.values(), first_parameter)
        ]
        arrays = [f"{parameter}[]" for parameter in parameters]
        named = f"AS {alias}({', '.join(hints)}, ordinal)"
        self.sql = f"unnest({', '.join(arrays)}) WITH ORDINALITY {named}"
        self.sql_for_one = f"(VALUES ({', '.join(parameters)}, 1)) {named}"
        self.next_parameter = first_parameter + len(hints)
        self._getters = [attrgetter(name) for name in hints]

    def arrays(self, items: Sequence[Item]) -> list[list[Any]]:
        """Return the values of the parameters."""
        columns = [list(map(getter, items)) for getter in self._getters]
        # `unnest` fills a short array up with NULLs, so a column of nothing else need not be sent.
        return [[] if column.count(None) == len(column) else column for column in columns]

    def one_row(self, items: Sequence[Item]) -> list[Any]:
        """Return the values of the parameters of `sql_for_one`. With no item they are all NULL."""
        if not items:
            return [None] * len(self._getters)
        [item] = items
        return [getter(item) for getter in self._getters]


def _sql_type(hint: Any) -> str:
    """Return the type of the column for an annotation such as `int` or `int | None`."""
    python_type = get_args(hint)[0] if get_args(hint) else hint
    return _SQL_TYPES[python_type]
