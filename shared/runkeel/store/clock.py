"""The database's clock, which is the only one that leases and timers go by."""

import time

from sqlalchemy import BigInteger, select
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlalchemy.sql.expression import FunctionElement


class DatabaseNow(FunctionElement[int]):
    """The database's time in a statement, in microseconds since 1970. Each dialect spells it."""

    type = BigInteger()
    inherit_cache = True


NOW = DatabaseNow()


async def read_now(connection: AsyncConnection) -> int:
    """Ask the database for its time, for a decision that must not go by a `Clock` that lags."""
    return (await connection.execute(select(NOW))).scalar_one()


class Clock:
    """The database's time, read with no query. It may be a little behind, and is never ahead.

    Until it is set it gives the machine's time, which is all that a database in a local file has.
    """

    def __init__(self) -> None:
        self._offset_from_monotonic: int | None = None
        self._advanced = 0

    def __call__(self) -> int:
        if self._offset_from_monotonic is None:
            return time.time_ns() // 1000 + self._advanced
        return time.monotonic_ns() // 1000 + self._offset_from_monotonic

    def set(self, now: int) -> None:
        """Go on from a time that the database has just given."""
        self._offset_from_monotonic = now - time.monotonic_ns() // 1000

    def saw(self, now: int) -> None:
        """Catch up with a time that came with a statement's result, if the clock is behind it."""
        if self._offset_from_monotonic is not None and now > self():
            self.set(now)

    def advance(self, micros: int) -> None:
        """Skip ahead, for a test. This works only on a clock that was never set."""
        self._advanced += micros
