"""Gauges of the whole database, read when a scrape asks. Every worker reports the same ones."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.status import OPEN, Status
from runkeel.core.times import SECOND
from runkeel.core.waits import WAIT_TYPES
from runkeel.definitions.tenant import period_at
from runkeel.logs import error_fields, log
from runkeel.store import gauges
from runkeel.store.database import Database
from runkeel.store.dialects.errors import is_passing
from runkeel.store.rows import WaitingCount
from runkeel.store.schedule_listings import STATES_IN_USE

TOPICS = tuple(topic for topic, kind in WAIT_TYPES.items() if kind.is_for_a_person())
REASONS = (
    *WAIT_TYPES,
    "children",
    "session",
    "not_before",
    "backoff",
    "budget",
    "key",
    "outage",
    "rate_limit",
    "tool_limit",
    "pause",
)
_PERIODS = ("day", "month")

_PATIENCE_SECONDS = 2
# A reading serves for this many times as long as it took, so the share of the database's time
# that scrapes take is bounded, however large the backlog and however often they come.
_REST_FACTOR = 50
_MAX_REST_SECONDS = 30
_STALE_SECONDS = 60
# Sleeping runs are meant to cost nothing, and no alert reads their number. So the more there are,
# the less often they are counted.
_SLEEPERS_COUNTED_EVERY_TIME = 1000
_REST_SECONDS_PER_SLEEPER = 0.001
_MAX_SLEEPERS_REST_SECONDS = 300
_NEVER = float("-inf")


class Gauges(Collector):
    """The collector of the gauges. A scrape calls `refresh`, and Prometheus then `collect`."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._families: list[GaugeMetricFamily] = []
        self._reading: asyncio.Task[None] | None = None
        self._read_at = _NEVER
        self._next_reading_at = _NEVER
        self._sleeping: Sequence[WaitingCount] = ()
        self._count_sleepers_at = _NEVER

    async def refresh(self) -> None:
        """Read the database if a reading is due, but return in time for the scrape.

        A slow reading goes on, and serves a later scrape.
        """
        idle = self._reading is None or self._reading.done()
        if idle and time.monotonic() >= self._next_reading_at:
            self._reading = asyncio.create_task(self._read())
        if self._reading:
            await asyncio.wait([self._reading], timeout=_PATIENCE_SECONDS)

    def close(self) -> None:
        if self._reading:
            self._reading.cancel()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        # An old value is left out, or it could hide a growing queue behind the workers' `max`.
        fresh = self._db.reachable and time.monotonic() - self._read_at < _STALE_SECONDS
        yield _single("database_up", "Whether this worker can read the database.", fresh)
        if fresh:
            yield from self._families

    async def _read(self) -> None:
        period_kinds = {period_at(kind, self._db.clock()): kind for kind in _PERIODS}
        try:
            async with self._db.read() as connection:
                began = time.monotonic()
                reading = await self._read_from(connection, list(period_kinds))
                self._read_at = time.monotonic()
        except Exception as error:
            self._read_at = _NEVER
            if not is_passing(error):  # The engine logs an outage, once.
                log.error("the gauges could not be read", **error_fields(error))
            return
        rest = min((self._read_at - began) * _REST_FACTOR, _MAX_REST_SECONDS)
        self._next_reading_at = self._read_at + rest
        self._families = [
            _open_runs(reading),
            _waiting_runs(reading),
            _oldest_queued(reading),
            _oldest_urgent(reading),
            *_waits(reading),
            *_outbox(reading),
            *_schedules(reading),
            *_pauses(reading),
            *_budgets(reading, period_kinds),
        ]

    async def _read_from(self, connection: AsyncConnection, periods: list[str]) -> gauges.Reading:
        if time.monotonic() < self._count_sleepers_at:
            return await gauges.read(connection, periods, self._sleeping)
        reading = await gauges.read(connection, periods)
        self._sleeping = reading.sleeping
        sleepers = sum(count.number for count in self._sleeping)
        rest = (sleepers - _SLEEPERS_COUNTED_EVERY_TIME) * _REST_SECONDS_PER_SLEEPER
        self._count_sleepers_at = time.monotonic() + min(rest, _MAX_SLEEPERS_REST_SECONDS)
        return reading


def _open_runs(reading: gauges.Reading) -> GaugeMetricFamily:
    numbers = _Samples(reading.agents, OPEN)
    for queued in reading.queued:
        numbers[queued.agent, Status.QUEUED] = queued.number
    for running in reading.running:
        numbers[running.agent, Status.RUNNING] = running.number
    for waiting in reading.waiting:
        numbers[waiting.agent, Status.WAITING] += waiting.number
    return numbers.as_gauge("open_runs", "Runs that have not ended.", ["agent", "status"])


def _waiting_runs(reading: gauges.Reading) -> GaugeMetricFamily:
    numbers = _Samples(reading.agents, REASONS)
    for waiting in reading.waiting:
        # After a colon comes which business key, endpoint or pause it is.
        reason = waiting.reason.partition(":")[0]
        numbers[waiting.agent, reason] += waiting.number
    about = "Waiting runs, by what they wait for."
    return numbers.as_gauge("waiting_runs", about, ["agent", "reason"])


def _oldest_queued(reading: gauges.Reading) -> GaugeMetricFamily:
    ages = _Samples(reading.agents)
    # A run whose lease has lapsed waits for a worker like any queued one.
    for runs in (*reading.queued, *reading.running):
        labels = (runs.agent,)
        ages[labels] = max(ages[labels], _age(reading, runs.since))
    return ages.as_gauge("oldest_queued_seconds", "The longest wait for a worker.", ["agent"])


def _oldest_urgent(reading: gauges.Reading) -> GaugeMetricFamily:
    ages = _Samples(reading.agents)
    for runs in (*reading.queued, *reading.running):
        labels = (runs.agent,)
        ages[labels] = max(ages[labels], _age(reading, runs.urgent_since))
    about = "The longest wait for a worker, of the runs whose priority is above 0."
    return ages.as_gauge("oldest_urgent_seconds", about, ["agent"])


def _waits(reading: gauges.Reading) -> Iterator[GaugeMetricFamily]:
    numbers = _Samples(reading.agents, TOPICS)
    ages = _Samples(reading.agents, TOPICS)
    for waits in reading.waits:
        numbers[waits.agent, waits.topic] = waits.number
        ages[waits.agent, waits.topic] = _age(reading, waits.since)
    labels = ["agent", "topic"]
    about = "Approvals, questions and unknown outcomes that wait for a person."
    yield numbers.as_gauge("open_waits", about, labels)
    yield ages.as_gauge("oldest_wait_seconds", "The longest wait for a person.", labels)


def _outbox(reading: gauges.Reading) -> Iterator[GaugeMetricFamily]:
    age = _age(reading, reading.outbox.since)
    yield _single(
        "outbox_events", "Events that the broker has not confirmed.", reading.outbox.number
    )
    yield _single("outbox_oldest_seconds", "The age of the oldest such event.", age)


def _schedules(reading: gauges.Reading) -> Iterator[GaugeMetricFamily]:
    numbers = _Samples(reading.agents, STATES_IN_USE)
    delays = _Samples(reading.agents)
    for schedules in reading.schedules:
        labels = (schedules.agent,)
        numbers[schedules.agent, schedules.state] = schedules.number
        delays[labels] = max(delays[labels], _age(reading, schedules.next_at))
    yield numbers.as_gauge("schedules", "Schedules, by how they stand.", ["agent", "state"])
    about = "The longest that a schedule's tick has been due."
    yield delays.as_gauge("schedule_late_seconds", about, ["agent"])


def _pauses(reading: gauges.Reading) -> Iterator[GaugeMetricFamily]:
    age = _age(reading, reading.pauses.since)
    yield _single("pauses", "Operators' pauses that are in force.", reading.pauses.number)
    yield _single("oldest_pause_seconds", "The age of the oldest such pause.", age)


def _budgets(
    reading: gauges.Reading, period_kinds: Mapping[str, str]
) -> Iterator[GaugeMetricFamily]:
    """Yield the budgets' gauges. `period_kinds` maps a period such as "2030-01" to "month".

    Callers make up tenants' names, so none is a label. The fullest budget is enough to warn of.
    """
    numbers = _Samples(_PERIODS, ("ok", "warning"))
    used = _Samples(_PERIODS)
    for budgets in reading.budgets:
        kind = period_kinds[budgets.period]
        numbers[kind, "ok"] = budgets.number - budgets.warned
        numbers[kind, "warning"] = budgets.warned
        used[(kind,)] = budgets.used
    yield numbers.as_gauge("budgets", "Tenants' budgets in use this period.", ["period", "state"])
    yield used.as_gauge("budget_used_ratio", "The largest share of a budget spent.", ["period"])


class _Samples(dict[tuple[str, ...], float]):
    """A gauge's values by their labels.

    It begins with a zero for every known combination, so that a series exists before it rises.
    """

    def __init__(self, *values_of_each_label: Iterable[str]) -> None:
        super().__init__(dict.fromkeys(product(*values_of_each_label), 0))

    def __missing__(self, labels: tuple[str, ...]) -> float:
        return 0

    def as_gauge(self, name: str, about: str, label_names: Sequence[str]) -> GaugeMetricFamily:
        family = GaugeMetricFamily(f"runkeel_{name}", about, labels=label_names)
        for labels, value in self.items():
            family.add_metric(labels, value)
        return family


def _single(name: str, about: str, value: float) -> GaugeMetricFamily:
    """Return a gauge that has no labels."""
    return GaugeMetricFamily(f"runkeel_{name}", about, value=value)


def _age(reading: gauges.Reading, since: int | None) -> float:
    """Return the seconds from `since` to the reading, or 0 if that is in the future or None."""
    return 0 if since is None else max(reading.now - since, 0) / SECOND
