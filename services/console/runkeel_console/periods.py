"""The lengths of time that a page of figures can cover. Each is exact, and ends now."""

from datetime import datetime, timedelta
from typing import NamedTuple

from starlette.exceptions import HTTPException

from runkeel.core.times import EPOCH, SECOND, timestamp
from runkeel.store.usage import Dimension
from runkeel_console.context import PageContext


class ColumnSpan(NamedTuple):
    """The length of time that one column of a chart stands for."""

    dimension: Dimension
    microseconds: int
    key_format: str  # How `usage` labels the column's group.
    label_format: str  # How the chart labels the column.


class Period(NamedTuple):
    """A length of time, as so many hours or days."""

    name: str  # In a page's address.
    title: str
    since_flag: str  # What `runkeel usage --since` takes for the same time.
    span: ColumnSpan
    spans: int


_HOUR = ColumnSpan(Dimension.HOUR, 3600 * SECOND, "%Y-%m-%dT%H:00Z", "%H:00")
_DAY = ColumnSpan(Dimension.DAY, 86_400 * SECOND, "%Y-%m-%d", "%b %d")
PERIODS = (
    Period("day", "24 hours", "24h", _HOUR, spans=24),
    Period("week", "7 days", "7d", _DAY, spans=7),
    Period("month", "30 days", "30d", _DAY, spans=30),
)


class Window(NamedTuple):
    """A period that ends at `until`, which is left out. Times are in microseconds."""

    period: Period
    until: int

    @property
    def since(self) -> int:
        return self.until - self.period.spans * self.period.span.microseconds

    @property
    def choices(self) -> tuple[Period, ...]:
        return PERIODS

    @property
    def runs_filter(self) -> dict[str, str]:
        """The filters with which the list of runs has exactly the runs that ended in it."""
        since, until = timestamp(self.since), timestamp(self.until)
        return {"ended_from": since, "ended_to": until, "children": "1"}

    def column_starts(self) -> list[datetime]:
        """Return the start of each hour or day that it touches. The first and last are partial."""
        step = self.period.span.microseconds
        starts = range(self.since - self.since % step, self.until, step)
        return [EPOCH + timedelta(microseconds=start) for start in starts]


def chosen_window(ctx: PageContext) -> Window:
    """Return the window of the period in the address, which by default is the shortest."""
    name = ctx.query("period") or PERIODS[0].name
    for period in PERIODS:
        if period.name == name:
            return Window(period, until=ctx.db.clock())
    raise HTTPException(400, f"A period is one of: {', '.join(each.name for each in PERIODS)}.")
