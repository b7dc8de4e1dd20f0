"""The worker process: its wiring, and its life from start to SIGTERM."""

import asyncio
import gc
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import structlog
from faststream.asgi.response import AsgiResponse, JSONResponse

from runkeel.brokers.base import Broker
from runkeel.brokers.embedded import Embedded
from runkeel.brokers.registry import open_broker
from runkeel.definitions.deployment import Deployment
from runkeel.engine.engine import Engine, Options, open_engine
from runkeel.engine.observer import Observer
from runkeel.errors import MissingExtra, RunkeelError
from runkeel.messages import asyncapi
from runkeel.messages.signatures import ApproverKeys
from runkeel.store import schema
from runkeel.store.database import Database
from runkeel_worker import http, logs
from runkeel_worker.monitor import Monitor
from runkeel_worker.run_log import RunLog
from runkeel_worker.settings import Settings

log = structlog.get_logger()


@asynccontextmanager
async def running(deployment: Deployment, settings: Settings) -> AsyncIterator[Engine]:
    """A started worker, which drains when the context is left."""
    async with AsyncExitStack() as stack:
        keys = ApproverKeys(settings.approver_keys) if settings.approver_keys else None
        db = Database(settings.database_url, stall_seconds=settings.lease_seconds / 3)
        stack.push_async_callback(db.close)
        broker: Broker = (
            open_broker(settings.broker_url, settings.namespace)
            if settings.broker_url
            else Embedded(db)
        )
        monitor = Monitor(db)
        stack.callback(monitor.close)
        observers = [monitor.metrics, RunLog()]
        if settings.tracing != "off":
            observers.append(_tracing(settings, stack))
        options = Options(
            namespace=settings.namespace,
            concurrency=settings.concurrency,
            lease_seconds=settings.lease_seconds,
            approver_keys=keys,
            retention_seconds=settings.retention_days and settings.retention_days * 86400,
            observers=observers,
        )
        stack.push_async_callback(broker.close)
        engine = await stack.enter_async_context(open_engine(db, broker, deployment, options))
        routes = monitor.watch(engine)
        routes["/asyncapi.json"] = partial(_asyncapi, settings)
        port = await stack.enter_async_context(
            http.listening(settings.http_host, settings.http_port, routes)
        )
        if db.is_local_file:
            await schema.migrate(db, settings.namespace)
        else:
            await _outwait(lambda: schema.verify(db, settings.namespace), schema.Unreachable)
        await _outwait(broker.connect, RunkeelError)
        await engine.start()
        monitor.started = True
        log.info("the worker is started", agents=sorted(deployment.agents), http_port=port)
        try:
            yield engine
        finally:
            log.info("the worker is draining", runs=len(engine.scheduler.tasks))
            await engine.stop(settings.grace_seconds)


def _tracing(settings: Settings, stack: AsyncExitStack) -> Observer:
    try:
        from runkeel_worker.tracing import Tracing
    except ImportError as error:
        raise MissingExtra("Tracing", "otel") from error
    tracing = Tracing(settings.namespace, content=settings.tracing == "content")
    stack.callback(tracing.close)
    return tracing


async def _asyncapi(settings: Settings) -> AsgiResponse:
    scheme = settings.broker_url and settings.broker_url.partition("://")[0].lower()
    return JSONResponse(asyncapi.document(settings.namespace, scheme))


async def _outwait(attempt: Callable[[], Awaitable[None]], outage: type[RunkeelError]) -> None:
    """A worker that starts during an outage waits, as one that was running would."""
    pause = 0.25
    while True:
        try:
            return await attempt()
        except outage as error:
            log.warning("the worker cannot start yet, and will try again", error=str(error))
        await asyncio.sleep(pause)
        pause = min(pause * 2, 5)


async def serve(deployment: Deployment, settings: Settings) -> None:
    """Work until cancelled. Raises if a background task dies."""
    async with running(deployment, settings) as engine:
        # The collector would otherwise walk all that was imported, and every open run, very often.
        gc.freeze()
        gc.set_threshold(20_000)
        raise await engine.failure()


def main(deployment: Deployment, settings: Settings) -> None:
    async def until_signalled() -> None:
        serving = asyncio.create_task(serve(deployment, settings))
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
        await asyncio.wait([serving])
        if not serving.cancelled():
            serving.result()

    logs.configure(settings)
    status = 1
    try:
        if sys.platform == "win32":
            asyncio.run(serve(deployment, settings))
        else:
            import uvloop

            uvloop.run(until_signalled())
        log.info("the worker has stopped")
        status = 0
    finally:
        # Python would wait at exit for a tool's thread that never ends.
        last_resort = threading.Timer(2, os._exit, [status])
        last_resort.daemon = True
        last_resort.start()
