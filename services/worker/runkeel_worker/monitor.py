"""What a worker shows of itself: its metrics and its health."""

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
from runkeel_worker.http import Routes, text
from runkeel_worker.metrics import Metrics


class Monitor:
    def __init__(self, db: Database) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._db, self._registry = db, CollectorRegistry()
        self.metrics, self._gauges = Metrics(self._registry), Gauges(db)
        self._registry.register(self._gauges)
        self._registry.register(REGISTRY)  # The process's metrics, and any that tools define.
        self.close = self._gauges.close
        self.started = False

    def watch(self, engine: Engine) -> Routes:
        """Call it before the engine starts."""
        worker = engine.worker
        self.metrics.start_at_zero({name: each.served for name, each in worker.agents.items()})
        for name, about, value in (
            ("ready", "Whether it is taking commands.", lambda: engine.ready),
            ("slots", "Runs that it may execute at once.", lambda: worker.concurrency),
            ("runs", "Runs that it is executing.", lambda: len(engine.scheduler.tasks)),
        ):
            Gauge(f"runkeel_worker_{name}", about, registry=self._registry).set_function(value)

        async def readiness() -> AsgiResponse:
            if engine.ready:
                return text("ready")
            if worker.draining or not self.started:
                return text("draining" if worker.draining else "starting", 503)
            return text(f"the {'broker' if self._db.reachable else 'database'} is unreachable", 503)

        return {"/metrics": self.scrape, "/healthz": _liveness, "/readyz": readiness}

    async def scrape(self) -> AsgiResponse:
        await self._gauges.refresh()
        kind = {"content-type": CONTENT_TYPE_PLAIN_0_0_4}
        return AsgiResponse(generate_latest(self._registry), headers=kind)


async def _liveness() -> AsgiResponse:
    """A restart cures no outage, so only a stuck event loop fails this. A dead task exits."""
    return text("alive")
