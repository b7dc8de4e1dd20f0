"""Passing one run's unexpected exceptions to the `on_error` functions and to the observers."""

import asyncio
from contextlib import suppress
from functools import partial

from runkeel import unexpected
from runkeel.engine.run.context import RunContext
from runkeel.unexpected import Unexpected


def pass_on_exceptions(context: RunContext) -> None:
    """Listen for the exceptions of the run that this task carries on."""
    loop = asyncio.get_running_loop()

    def from_any_thread(raised: Unexpected) -> None:
        with suppress(RuntimeError):  # A stray thread has outlived the worker's loop.
            loop.call_soon_threadsafe(_pass_on, context, raised)

    unexpected.listen(from_any_thread)


def _pass_on(context: RunContext, raised: Unexpected) -> None:
    worker, calls = context.worker, context.run.calls
    for observer in worker.observers:
        observer.raised(context.run, raised)
    latest_first = (*calls.open.values(), *reversed(calls.closed))
    call = next((each for each in latest_first if each.id == raised.call_id), None)
    worker.error_handling.hand_over(raised.exception, partial(context.tool_context, call))
