"""The worker process: it builds the parts, runs them as one application, and handles signals."""

import asyncio
import gc
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import structlog

from runkeel.brokers.base import Broker
from runkeel.brokers.embedded import Embedded
from runkeel.brokers.registry import caveat_about, open_broker
from runkeel.definitions.deployment import Deployment
from runkeel.engine.engine import Engine, Options, open_engine
from runkeel.engine.observer import Observer
from runkeel.errors import MissingExtra
from runkeel.messages.signatures import ApproverKeys
from runkeel.store.database import Database
from runkeel_worker import logs
from runkeel_worker.application import WorkerApplication
from runkeel_worker.monitor import Monitor
from runkeel_worker.run_log import RunLog
from runkeel_worker.settings import Settings

log = structlog.get_logger()

_SECONDS_PER_DAY = 86400
_FORCED_EXIT_SECONDS = 2


@asynccontextmanager
async def running(deployment: Deployment, settings: Settings) -> AsyncIterator[Engine]:
    """Start a worker and yield its engine. The worker drains when the context is left."""
    async with AsyncExitStack() as stack:
        keys = ApproverKeys(settings.approver_keys) if settings.approver_keys else None
        db = Database(
            settings.database_url, stall_seconds=settings.lease_seconds / 3, needs_primary=True
        )
        stack.push_async_callback(db.close)
        broker = _choose_broker(settings, db)
        monitor = Monitor(db)
        stack.callback(monitor.close)
        observers: list[Observer] = [monitor.metrics, RunLog()]
        if settings.tracing != "off":
            observers.append(_start_tracing(settings, stack))
        retention_days = settings.retention_days
        options = Options(
            namespace=settings.namespace,
            concurrency=settings.concurrency,
            lease_seconds=settings.lease_seconds,
            max_stray_threads=settings.max_stray_threads,
            approver_keys=keys,
            retention_seconds=retention_days * _SECONDS_PER_DAY if retention_days else None,
            observers=observers,
        )
        # The application closes the broker too, but not if its start or its drain is cut short.
        stack.push_async_callback(broker.close)
        engine = await stack.enter_async_context(open_engine(db, broker, deployment, options))
        monitor.watch(engine)

        application = WorkerApplication(settings, db, broker, engine, monitor)
        async with application.lifespan_context(), application:
            yield engine


async def serve(deployment: Deployment, settings: Settings) -> None:
    """Work until cancelled. Raise if a background task dies."""
    async with running(deployment, settings) as engine:
        # The collector would otherwise walk all that was imported, and every open run, very often.
        gc.freeze()
        gc.set_threshold(20_000)
        raise await engine.failure()


def main(deployment: Deployment, settings: Settings) -> None:
    """Run a worker as the whole process, until SIGTERM or SIGINT."""
    logs.configure(settings)
    exit_status = 1
    try:
        if sys.platform == "win32":
            asyncio.run(serve(deployment, settings))
        else:
            import uvloop

            uvloop.run(_serve_until_signalled(deployment, settings))
        log.info("the worker has stopped")
        exit_status = 0
    finally:
        _exit_soon(exit_status)


def _exit_soon(exit_status: int) -> None:
    """End the process by force, unless it ends first. Python would wait for a tool that hangs."""
    forced_exit = threading.Timer(_FORCED_EXIT_SECONDS, os._exit, [exit_status])
    forced_exit.daemon = True
    forced_exit.start()


async def _serve_until_signalled(deployment: Deployment, settings: Settings) -> None:
    """Serve. The first signal starts the drain, and a second cuts it short."""
    serving = asyncio.create_task(serve(deployment, settings))
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signal_number, serving.cancel)
    await asyncio.wait([serving])
    # Closing the event loop waits for every task, even a tool's that ignores its cancellation.
    _exit_soon(0 if serving.cancelled() else 1)
    if not serving.cancelled():
        serving.result()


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
        from runkeel_worker.tracing import Tracing
    except ImportError as error:
        raise MissingExtra("Tracing", "otel") from error
    tracing = Tracing(settings.namespace, content=settings.tracing == "content")
    stack.callback(tracing.close)
    return tracing
