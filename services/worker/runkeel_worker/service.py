"""The worker process: a worker that has the logs, the event loop and the signals to itself."""

import asyncio
import gc
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from prometheus_client import disable_created_metrics

from runkeel.definitions.deployment import Deployment
from runkeel.engine.engine import Engine
from runkeel.logs import log
from runkeel.worker.settings import Settings
from runkeel.worker.wiring import assemble
from runkeel_worker import logs

_FORCED_EXIT_SECONDS = 2
# A run that goes well leaves no reference cycles, so most collections find nothing.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
# An open run holds fewer objects than this, so merely filling the slots sets off no collection.
_OBJECTS_PER_SLOT = 250


@asynccontextmanager
async def running(deployment: Deployment, settings: Settings) -> AsyncIterator[Engine]:
    """Start a worker and yield its engine. The worker drains when the context is left."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    async with assemble(deployment, settings, is_guest=False) as application, application.started():
        yield application.engine


async def serve(deployment: Deployment, settings: Settings) -> None:
    """Work until cancelled. Raise if a background task dies."""
    async with running(deployment, settings) as engine:
        # The collector would otherwise walk all that was imported, again and again.
        gc.freeze()
        in_full_slots = _OBJECTS_PER_SLOT * settings.concurrency
        gc.set_threshold(max(_OBJECTS_BETWEEN_COLLECTIONS, in_full_slots))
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
