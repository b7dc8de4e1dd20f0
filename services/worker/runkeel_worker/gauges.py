"""Gauges of the whole database, read when a scrape asks. Every worker reports the same ones."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any, get_args

import structlog
from prometheus_client.metrics_core import GaugeMetricFamily
from prometheus_client.registry import Collector

from runkeel.core.entries import WaitKind
from runkeel.core.status import OPEN
from runkeel.core.times import SECOND
from runkeel.definitions.tenant import period_at
from runkeel.errors import error_location
from runkeel.store import gauges
from runkeel.store.database import Database, is_passing

log = structlog.get_logger()

TOPICS = get_args(WaitKind)
REASONS = (*TOPICS, "children", "session", "not_before", "backoff", "budget", "key")
_PERIODS = ("day", "month")

_PATIENCE_SECONDS = 2
# A reading serves for this many times as long as it took, so the share of the database's time
# that scrapes take is bounded, however large the backlog and however often they come.
_REST_FACTOR = 50
_MAX_REST_SECONDS = 30
_STALE_SECONDS = 60


class Gauges(Collector):
    def __init__(self, db: Database) -> None:
        self._db = db
        self._families: list[GaugeMetricFamily] = []
        self._task: asyncio.Task[None] | None = None
        self._read_at = self._due_at = float("-inf")

    async def refresh(self) -> None:
        """Returns in time for the scrape, whatever the database does. A slow reading goes on."""
        if (self._task is None or self._task.done()) and time.monotonic() >= self._due_at:
            self._task = asyncio.create_task(self._read())
        if self._task:
            await asyncio.wait([self._task], timeout=_PATIENCE_SECONDS)

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        # An absent gauge is honest. An old one would hide a growing queue behind `max`.
        fresh = self._db.reachable and time.monotonic() - self._read_at < _STALE_SECONDS
        yield _gauge("database_up", "Whether this worker can read the database.", "", {(): fresh})
        if fresh:
            yield from self._families

    async def _read(self) -> None:
        periods = {period_at(period, self._db.clock()): period for period in _PERIODS}
        try:
            async with self._db.read() as connection:
                began = time.monotonic()
                reading = await gauges.read(connection, list(periods))
                self._read_at = time.monotonic()
        except Exception as error:
            self._read_at = float("-inf")
            if not is_passing(error):  # The engine logs an outage, once.
                log.error("the gauges could not be read", error=error_location(error))
            return
        rest = min((self._read_at - began) * _REST_FACTOR, _MAX_REST_SECONDS)
        self._due_at = self._read_at + rest
        self._families = [*_runs(reading), *_waits(reading), *_outbox(reading)]
        self._families += _budgets(reading, periods)


def _runs(reading: gauges.Reading) -> Iterator[GaugeMetricFamily]:
    by_status, by_reason = _zeros(reading.agents, OPEN), _zeros(reading.agents, REASONS)
    oldest = dict.fromkeys(product(reading.agents), 0.0)
    for status, rows in (("queued", reading.queued), ("running", reading.running)):
        for row in rows:
            by_status[row.agent, status] = row.number
            # A run whose lease has lapsed waits for a worker like any queued one.
            oldest[row.agent,] = max(oldest.get((row.agent,), 0), _age(reading, row.since))
    for row in reading.waiting:
        by_status[row.agent, "waiting"] += row.number
        by_reason[row.agent, row.reason if row.reason in REASONS else "key"] += row.number
    yield _gauge("open_runs", "Runs that have not ended.", "agent status", by_status)
    yield _gauge("waiting_runs", "Waiting runs, by what they wait for.", "agent reason", by_reason)
    yield _gauge("oldest_queued_seconds", "The longest wait for a worker.", "agent", oldest)


def _waits(reading: gauges.Reading) -> Iterator[GaugeMetricFamily]:
    numbers = _zeros(reading.agents, TOPICS)
    oldest = dict.fromkeys(numbers, 0.0)
    for row in reading.waits:
        numbers[row.agent, row.topic] = row.number
        oldest[row.agent, row.topic] = _age(reading, row.since)
    about = "Approvals, questions and unknown outcomes that wait for a person."
    yield _gauge("open_waits", about, "agent topic", numbers)
    yield _gauge("oldest_wait_seconds", "The longest wait for a person.", "agent topic", oldest)


def _outbox(reading: gauges.Reading) -> Iterator[GaugeMetricFamily]:
    number, age = reading.outbox.number, _age(reading, reading.outbox.since)
    yield _gauge("outbox_events", "Events that the broker has not confirmed.", "", {(): number})
    yield _gauge("outbox_oldest_seconds", "The age of the oldest such event.", "", {(): age})


def _budgets(reading: gauges.Reading, periods: Mapping[str, str]) -> Iterator[GaugeMetricFamily]:
    """Callers name tenants, so none is a label. The worst one is enough to warn of."""
    numbers = _zeros(_PERIODS, ("ok", "warning"))
    used = dict.fromkeys(product(_PERIODS), 0.0)
    for row in reading.budgets:
        period = periods[row.period]
        numbers[period, "ok"], numbers[period, "warning"] = row.number - row.warned, row.warned
        used[period,] = float(row.used)
    yield _gauge("budgets", "Tenants' budgets in use this period.", "period state", numbers)
    yield _gauge("budget_used_ratio", "The largest share of a budget spent.", "period", used)


def _zeros(*choices: Iterable[str]) -> Counter[tuple[str, ...]]:
    return Counter(dict.fromkeys(product(*choices), 0))


def _age(reading: gauges.Reading, since: int | None) -> float:
    return 0 if since is None else max(reading.now - since, 0) / SECOND


def _gauge(name: str, about: str, labels: str, values: Mapping[Any, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"runkeel_{name}", about, labels=labels.split())
    for key, value in values.items():
        family.add_metric(key, value)
    return family
