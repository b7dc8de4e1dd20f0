"""Many rows as the arrays of one PostgreSQL statement."""

from collections.abc import Sequence
from typing import Any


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
