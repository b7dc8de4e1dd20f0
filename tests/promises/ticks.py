"""A history's schedule, which ticks on the hour, and the judge's rule about it."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise

from tests.promises.history import History
from tests.promises.records import Rescheduled

NAME = "hourly"
INPUT = "tick"
EVERY = timedelta(hours=1)
# The log's clock is only near the database's, so a tick this close to a change may go either way.
MARGIN = timedelta(minutes=5)
_RUN_ID_PREFIX = f"runkeel:schedule/{NAME}/"


def a_tick_runs_once_or_is_said_to_be_skipped(history):
    heard_of, spans = fates(history), spans_in_force(history)
    for start, end in spans:
        for tick in between(start + MARGIN, end - MARGIN):
            if tick not in heard_of:
                yield f"nothing was heard of the tick at {tick}"
    for tick, times in heard_of.items():
        if times > 1:
            yield f"the tick at {tick} ran or was skipped {times} times"
        if not any(start - MARGIN <= tick <= end + MARGIN for start, end in spans):
            yield f"there was a tick at {tick}, while the schedule was paused or removed"


def between(start: datetime, end: datetime) -> Iterator[datetime]:
    """Yield the ticks from `start` to `end`, both included."""
    tick = start.replace(minute=0, second=0, microsecond=0)
    while tick <= end:
        if tick >= start:
            yield tick
        tick += EVERY


def spans_in_force(history: History) -> list[tuple[datetime, datetime]]:
    """Return each span of time in which the schedule was declared and not paused."""
    changes = pairwise(history.all(Rescheduled))
    return [(change.now, following.now) for change, following in changes if change.is_ticking]


def fates(history: History) -> Counter[datetime]:
    """Count how often each tick was said to have run or to have been skipped."""
    counted = Counter(
        datetime.fromisoformat(data["run_id"].removeprefix(_RUN_ID_PREFIX))
        for data in history.heard("run.finished")
        if data["run_id"].startswith(_RUN_ID_PREFIX)
    )
    for skipped in history.heard("schedule.skipped"):
        first, last = (datetime.fromisoformat(skipped[end]) for end in ("first_tick", "last_tick"))
        counted.update(between(first, last))
    return counted
