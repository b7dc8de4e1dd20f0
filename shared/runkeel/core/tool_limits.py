"""A tool's `rate` and `max_concurrency`, and how many more calls they let begin."""

import re
from dataclasses import dataclass

from runkeel.core.times import SECOND
from runkeel.errors import DefinitionError

WAITING_ON = "tool_limit"  # What a run waits on while one of its calls is in a tool's line.

MAX_STARTS = 10_000  # Each start within the period is a row that the next call counts.
PERIODS = {"s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND}
_RATE = re.compile(r"([1-9][0-9]{0,8})/([smh])")


@dataclass(frozen=True, slots=True)
class Rate:
    """At most `starts` attempts begin in any stretch of `period` microseconds."""

    starts: int
    period: int

    @classmethod
    def parse(cls, label: str, text: object) -> "Rate":
        """Return the rate that text such as "5/s" states, or raise `DefinitionError`."""
        found = _RATE.fullmatch(text) if isinstance(text, str) else None
        if found is None:
            raise DefinitionError(
                f"{label} must be a whole number of calls and a unit, "
                f"such as '5/s', '30/m' or '1000/h', not {text!r}"
            )
        if int(found[1]) > MAX_STARTS:
            raise DefinitionError(f"{label} can count at most {MAX_STARTS:,} calls, not {text!r}")
        return cls(int(found[1]), PERIODS[found[2]])


@dataclass(frozen=True, slots=True)
class ToolLimit:
    """What holds back the calls of every tool with one name, on all workers and for all tenants."""

    tool: str
    rate: Rate | None = None
    max_concurrency: int | None = None

    @property
    def period(self) -> int:
        """For how long a start is counted, in microseconds."""
        return self.rate.period if self.rate else 0

    def room(self, *, running: int, started: int) -> int:
        """Return how many more attempts may begin. `started` counts those within the period."""
        rooms = []
        if self.rate:
            rooms.append(self.rate.starts - started)
        if self.max_concurrency:
            rooms.append(self.max_concurrency - running)
        return max(min(rooms), 0)
