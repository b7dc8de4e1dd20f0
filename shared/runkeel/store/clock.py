"""The database's clock, which is the only one that leases and timers go by."""

import time
from typing import Any

from sqlalchemy import BigInteger
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

POSTGRES_NOW = "(extract(epoch FROM statement_timestamp()) * 1000000)::bigint"


class _Now(FunctionElement[int]):
    type = BigInteger()
    inherit_cache = True


@compiles(_Now)
def _now(element: _Now, compiler: Any, **options: Any) -> str:
    return "runkeel_now()" if compiler.dialect.name == "sqlite" else POSTGRES_NOW


NOW = _Now()


class Clock:
    """Reads the database's time with no query. It may be a little behind, and is never ahead."""

    def __init__(self) -> None:
        self._offset: int | None = None
        self._advanced = 0

    def __call__(self) -> int:
        if self._offset is None:  # SQLite: the machine's clock is the database's.
            return time.time_ns() // 1000 + self._advanced
        return time.monotonic_ns() // 1000 + self._offset

    def set(self, now: int) -> None:
        self._offset = now - time.monotonic_ns() // 1000

    def saw(self, now: int) -> None:
        if self._offset is not None and now > self():
            self.set(now)

    def advance(self, micros: int) -> None:
        """For tests, on SQLite."""
        self._advanced += micros
