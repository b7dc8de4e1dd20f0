"""What a worker shows of itself: its metrics and its health."""

from collections.abc import Callable

from faststream.asgi import AsgiResponse
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    REGISTRY,
    CollectorRegistry,
    Gauge,
    disable_created_metrics,
    generate_latest,
)

from runkeel.engine.engine import Engine
from runkeel.store.database import Database
from runkeel_worker.gauges import Gauges
from runkeel_worker.http import plain_text
from runkeel_worker.metrics import Metrics
from runkeel_worker.outages import OutageGauge


class Monitor:
    """The source of a worker's `/metrics`, `/healthz` and `/readyz`.

    Each has its own Prometheus registry, so that several workers can share a process.
    """

    def __init__(self, db: Database) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = CollectorRegistry()
        self.metrics = Metrics(self._registry)
        self._gauges = Gauges(db)
        self._registry.register(self._gauges)
        self._registry.register(REGISTRY)  # The process's metrics, and any that tools define.
        self.started = False
        self.start_waits_because: str | None = None  # Until the engine starts, and can tell.

    def close(self) -> None:
        self._gauges.close()

    def watch(self, engine: Engine) -> None:
        """Add the metrics that describe `engine`. Call it before the engine starts."""
        worker = engine.worker
        self.metrics.start_at_zero(worker.agents)
        self._registry.register(OutageGauge(worker.agents.values()))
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

    async def scrape(self) -> AsgiResponse:
        """Return every metric in Prometheus's text format."""
        await self._gauges.refresh()
        headers = {"content-type": CONTENT_TYPE_PLAIN_0_0_4}
        return AsgiResponse(generate_latest(self._registry), headers=headers)

    def liveness(self, engine: Engine) -> AsgiResponse:
        """Return 503 only for what a restart cures, which an outage is not.

        A worker whose background task dies exits by itself.
        """
        strays, most = engine.worker.threads.stray, engine.max_stray_threads
        if strays > most:
            problem = f"{strays} calls of tools or hooks hang; RUNKEEL_MAX_STRAY_THREADS is {most}"
            return plain_text(problem, 503)
        return plain_text("alive")

    def readiness(self, engine: Engine) -> AsgiResponse:
        """Return 200 if the worker is taking commands, and otherwise 503 with the reason."""
        if engine.ready:
            return plain_text("ready")
        if engine.worker.draining:
            return plain_text("draining", 503)
        trouble = engine.database_trouble
        if not self.started:
            cause = trouble.value if trouble else self.start_waits_because
            return plain_text(f"starting: {cause}" if cause else "starting", 503)
        if trouble:
            return plain_text(trouble.value, 503)
        cause = engine.broker_problem or "it has yet to answer"
        return plain_text(f"the broker is unreachable or refuses work: {cause}", 503)

    def _add_gauge(self, name: str, description: str, read: Callable[[], float]) -> None:
        gauge = Gauge(f"runkeel_worker_{name}", description, registry=self._registry)
        gauge.set_function(read)
