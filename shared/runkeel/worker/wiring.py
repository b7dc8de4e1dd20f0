"""The one place where a production worker is put together from its settings."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from runkeel.brokers.base import Broker
from runkeel.brokers.embedded import Embedded
from runkeel.brokers.registry import caveat_about, open_broker
from runkeel.definitions.deployment import Deployment
from runkeel.engine.engine import Options, open_engine
from runkeel.engine.observer import Observer
from runkeel.errors import MissingExtra
from runkeel.logs import log, log_tracebacks
from runkeel.messages.signatures import ApproverKeys
from runkeel.store.database import Database
from runkeel.worker.application import WorkerApplication
from runkeel.worker.monitor import Monitor
from runkeel.worker.run_log import RunLog
from runkeel.worker.settings import Settings

_SECONDS_PER_DAY = 86400


@asynccontextmanager
async def assemble(
    deployment: Deployment, settings: Settings, *, is_guest: bool
) -> AsyncIterator[WorkerApplication]:
    """Yield a worker that is ready to start, and close its parts when the context is left.

    A guest runs in a process that is not its own, and changes nothing that the process shares.
    """
    log_tracebacks(settings.log_tracebacks)
    async with AsyncExitStack() as stack:
        keys = ApproverKeys(settings.approver_keys) if settings.approver_keys else None
        db = Database(
            settings.database_url, stall_seconds=settings.lease_seconds / 3, needs_primary=True
        )
        stack.push_async_callback(db.close)
        broker = _choose_broker(settings, db)
        monitor = Monitor(db)
        stack.callback(monitor.close)
        observers: list[Observer] = [monitor.metrics, monitor.version_metrics, RunLog()]
        if settings.tracing != "off":
            observers.append(_start_tracing(settings, stack))
        retention_days = settings.retention_days
        options = Options(
            namespace=settings.namespace,
            concurrency=settings.concurrency,
            lease_seconds=settings.lease_seconds,
            version_grace_seconds=settings.version_grace_seconds,
            max_stray_threads=settings.max_stray_threads,
            approver_keys=keys,
            retention_seconds=retention_days * _SECONDS_PER_DAY if retention_days else None,
            observers=observers,
            owns_event_loop=not is_guest,
        )
        # The application closes the broker too, but not if its start or its drain is cut short.
        stack.push_async_callback(broker.close)
        engine = await stack.enter_async_context(open_engine(db, broker, deployment, options))
        monitor.watch(engine)
        yield WorkerApplication(settings, db, broker, engine, monitor, is_guest=is_guest)


def _choose_broker(settings: Settings, db: Database) -> Broker:
    if settings.broker_url:
        if caveat := caveat_about(settings.broker_url):
            log.warning(caveat)
        return open_broker(
            settings.broker_url, settings.namespace, event_content_type=settings.event_content_type
        )
    return Embedded(db)


def _start_tracing(settings: Settings, stack: AsyncExitStack) -> Observer:
    """Return the observer that exports spans. Closing `stack` sends the last of them."""
    try:
        from runkeel.worker.tracing import Tracing
    except ImportError as error:
        raise MissingExtra("Tracing", "otel") from error
    tracing = Tracing(settings.namespace, content=settings.tracing == "content")
    stack.push_async_callback(asyncio.to_thread, tracing.close)
    return tracing
