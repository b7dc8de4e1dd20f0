"""What a worker shows of itself: its metrics and its health."""

from collections.abc import Callable
from dataclasses import dataclass

from prometheus_client import REGISTRY, CollectorRegistry, Gauge, generate_latest

from runkeel.engine.engine import Engine
from runkeel.errors import RunkeelError
from runkeel.store.database import Database
from runkeel.store.schema import Unreachable
from runkeel.worker.gauges import Gauges
from runkeel.worker.metrics import Metrics
from runkeel.worker.outages import OutageGauge
from runkeel.worker.version_metrics import VersionMetrics


@dataclass(frozen=True)
class Probe:
    """The answer to a check of a worker's health: the HTTP status 200 or 503, and one line."""

    status: int
    text: str


class Monitor:
    """The source of a worker's `/metrics`, `/healthz` and `/readyz`.

    Each has its own Prometheus registry, so that several workers can share a process.
    """

    def __init__(self, db: Database) -> None:
        self._registry = CollectorRegistry()
        self.metrics = Metrics(self._registry)
        self.version_metrics = VersionMetrics(self._registry)
        self._gauges = Gauges(db)
        self._registry.register(self._gauges)
        self._registry.register(REGISTRY)  # The process's metrics, and any that tools define.
        self.started = False
        self.start_error: RunkeelError | None = None  # Until the engine starts, and can tell.

    def close(self) -> None:
        self._gauges.close()

    def watch(self, engine: Engine) -> None:
        """Add the metrics that describe `engine`. Call it before the engine starts."""
        worker = engine.worker
        self.metrics.start_at_zero(worker.agents.all_versions)
        self.version_metrics.start_at_zero(worker.agents.all_versions)
        self._registry.register(OutageGauge(worker.agents.all_versions))
        self._add_gauge("ready", "Whether it is taking commands.", lambda: engine.ready)
        self._add_gauge("slots", "Runs that it may execute at once.", lambda: worker.concurrency)
        self._add_gauge("runs", "Runs that it is executing.", lambda: len(engine.scheduler.tasks))
        self._add_gauge(
            "stray_threads",
            "Calls of tools and hooks that were given up and still run.",
            lambda: worker.threads.stray,
        )
        self._add_gauge(
            "max_stray_threads",
            "The most stray threads with which it is still healthy.",
            lambda: engine.max_stray_threads,
        )

    async def scrape(self) -> bytes:
        """Return every metric in Prometheus's text format."""
        await self._gauges.refresh()
        return generate_latest(self._registry)

    def liveness(self, engine: Engine) -> Probe:
        """Return 503 only for what a restart cures, which an outage is not.

        A worker whose background task dies stops by itself.
        """
        strays, most = engine.worker.threads.stray, engine.max_stray_threads
        if strays > most:
            problem = f"{strays} calls of tools or hooks hang; RUNKEEL_MAX_STRAY_THREADS is {most}"
            return Probe(503, problem)
        return Probe(200, "alive")

    def readiness(self, engine: Engine) -> Probe:
        """Return 200 if the worker is taking commands, and otherwise 503 with the reason."""
        if engine.ready:
            return Probe(200, "ready")
        if engine.worker.draining:
            return Probe(503, "draining")
        trouble = engine.database_trouble
        if not self.started:
            cause = trouble.value if trouble else self._start_waits_because()
            return Probe(503, f"starting: {cause}" if cause else "starting")
        if trouble:
            return Probe(503, trouble.value)
        cause = engine.broker_problem or "it has yet to answer"
        return Probe(503, f"the broker is unreachable or refuses work: {cause}")

    def _start_waits_because(self) -> str | None:
        """Return the kind of the start's last error. Its text may name a server."""
        if isinstance(self.start_error, Unreachable):
            return self.start_error.trouble.value
        return "the broker is unreachable or refuses work" if self.start_error else None

    def _add_gauge(self, name: str, description: str, read: Callable[[], float]) -> None:
        gauge = Gauge(f"runkeel_worker_{name}", description, registry=self._registry)
        gauge.set_function(read)
