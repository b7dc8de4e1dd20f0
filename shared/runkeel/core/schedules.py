"""When a schedule ticks, and which tick is to run after some were missed.

A *tick* is one of a schedule's times. Like all times here, it is microseconds since 1970.
"""

import heapq
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count, takewhile, tee
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim

from runkeel.core.jsontext import Json, digest
from runkeel.core.times import EPOCH, SECOND, micros, timestamp
from runkeel.core.typed_json import to_json

RUN_ID_PREFIX = "runkeel:schedule/"
# With `missed="all"`, the most ticks that are made up for. Earlier ones are dropped.
MOST_CAUGHT_UP = 1000
# With `missed="skip"`, how late a tick may be and still run.
LATE_AFTER = 60 * SECOND
# Where the search ends for an expression that names only times which the clocks skip.
_YEARS_SEARCHED = 50

Missed = Literal["latest", "all", "skip"]
Overlap = Literal["skip", "allow"]
# What became of a tick: it started a run, or else why it started none.
TickOutcome = Literal["started", "overlap", "missed", "refused"]


@dataclass(frozen=True, kw_only=True)
class Timing:
    """A series of ticks: a cron expression in a time zone, or an interval counted from 1970."""

    cron: str | None = None
    timezone: str = "UTC"
    every: int | None = None

    def ticks_after(self, time: int) -> Iterator[int]:
        """Yield the ticks that are later than `time`, each later than the one before."""
        if self.every is not None:
            yield from count((time // self.every + 1) * self.every, self.every)
            return
        assert self.cron is not None
        start = (EPOCH + timedelta(microseconds=time)).astimezone(ZoneInfo(self.timezone))
        minute, hour, *_ = self.cron.split()
        has_wildcard = minute.startswith("*") or hour.startswith("*")
        ticks = _whenever_shown if has_wildcard else _once_each
        for tick in ticks(self.cron, start):
            # In an hour that happens twice, either can give a time that is over.
            if tick > time:
                time = tick
                yield tick

    def first_after(self, time: int) -> int:
        return next(self.ticks_after(time))

    def latest(self, first: int, now: int, most: int) -> list[int]:
        """Return up to `most` of the latest ticks from the tick `first` until `now`, in order.

        It looks back over ever longer spans, so a year of downtime costs little more than a day.
        """
        span = SECOND
        while True:
            start = max(now - span, first)
            found = deque([first] if start == first else [], maxlen=most)
            found.extend(takewhile(lambda tick: tick <= now, self.ticks_after(start)))
            if start == first or len(found) == most:
                return list(found)
            span *= 8


def _once_each(cron: str, start: datetime) -> Iterator[int]:
    """Yield one tick for each time of day, even if the clocks skip it or show it twice."""
    return map(micros, CronSim(cron, start))


def _whenever_shown(cron: str, start: datetime) -> Iterator[int]:
    """Yield, in order, the moments at which a clock in the zone of `start` matches an expression.

    A moment may come twice. cronsim is not told the zone, because it would step over ticks where
    the clocks move by half an hour, and add one where they move at midnight.
    """
    zone = start.tzinfo
    # In the first pass of an hour that happens twice, its earlier minutes are still to come again.
    until_second_pass = start.replace(fold=1).astimezone(UTC) - start.astimezone(UTC)
    matches = CronSim(cron, start.replace(tzinfo=None) - until_second_pass)
    near = takewhile(lambda match: match.year < start.year + _YEARS_SEARCHED, matches)
    first_passes, second_passes = tee(filter(_exists, (each.replace(tzinfo=zone) for each in near)))
    return heapq.merge(
        (micros(each.replace(fold=0)) for each in first_passes),
        (micros(each.replace(fold=1)) for each in second_passes),
    )


def _exists(local: datetime) -> bool:
    """Return False for a local time that is skipped when the clocks go forward."""
    return local.astimezone(UTC).astimezone(local.tzinfo) == local


@dataclass(frozen=True, kw_only=True)
class ScheduleDefinition:
    """A schedule as the database keeps it. `Schedule` says what each field means."""

    tenant: str
    name: str
    agent: str
    timing: Timing
    missed: Missed
    overlap: Overlap
    deadline: int | None = None  # From the start of each run.
    run_fields: Json  # Those of a `run` command that are the same for every tick.

    @property
    def key(self) -> "ScheduleKey":
        return ScheduleKey(self.tenant, self.name)

    def fingerprint(self) -> str:
        """Return a hash that changes whenever the schedule does."""
        return digest(to_json(self))[:32]

    def run_id_at(self, tick: int) -> str:
        return f"{RUN_ID_PREFIX}{self.name}/{tick_time(tick)}"


class ScheduleKey(NamedTuple):
    """What names a schedule. Two tenants may each have one of the same name."""

    tenant: str
    name: str


class DueTicks(NamedTuple):
    """What is to be done with the ticks whose time has come."""

    to_run: int | None  # Any that are due after it stay due.
    last_missed: int | None  # All from the first that is due up to this one are dropped.


def tick_time(tick: int) -> str:
    """Return a tick as a time in UTC, with a fraction of a second only if it has one."""
    return timestamp(tick).replace(".000000Z", "Z")


def sort_out(timing: Timing, missed: Missed, first: int, now: int) -> DueTicks:
    """Choose among the ticks from `first`, the oldest that is due, until `now`."""
    kept = MOST_CAUGHT_UP if missed == "all" else 1
    ticks = timing.latest(first, now, kept + 1)
    if missed == "skip" and now - ticks[-1] > LATE_AFTER:
        return DueTicks(to_run=None, last_missed=ticks[-1])
    if len(ticks) > kept:
        return DueTicks(to_run=ticks[1], last_missed=ticks[0])
    return DueTicks(to_run=first, last_missed=None)
