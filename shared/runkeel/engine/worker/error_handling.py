"""Calling a deployment's `on_error` functions, beside the runs and never in their way."""

import asyncio
import inspect
from collections.abc import Callable, Sequence

from runkeel import unexpected
from runkeel.definitions.context import ToolContext
from runkeel.definitions.error_handlers import ErrorHandler
from runkeel.engine.threads import Threads
from runkeel.logs import error_fields, log

MOST_CALLS_UNDER_WAY = 100
_ASYNC_SECONDS = 60


class ErrorHandling:
    """The calls of `on_error` functions that one worker has under way."""

    def __init__(self, handlers: Sequence[ErrorHandler], threads: Threads) -> None:
        self._handlers = handlers
        self._threads = threads
        self.tasks: set[asyncio.Task[None]] = set()

    def hand_over(self, exception: BaseException, make_context: Callable[[], ToolContext]) -> None:
        """Start a call of each function."""
        for handler in self._handlers:
            if len(self.tasks) >= MOST_CALLS_UNDER_WAY:
                log.warning("on_error is too far behind, and misses an exception")
                return
            task = asyncio.create_task(self._call(handler, make_context(), exception))
            self.tasks.add(task)
            task.add_done_callback(self.tasks.discard)

    async def wait(self, seconds: float) -> None:
        """Wait until the calls that are under way have ended, or the time has passed."""
        if self.tasks:
            await asyncio.wait(self.tasks, timeout=seconds)

    async def _call(
        self, handler: ErrorHandler, ctx: ToolContext, exception: BaseException
    ) -> None:
        unexpected.listen(None)  # Whatever it sets off must not come back to it.
        # A thread cannot be stopped. Given up, it would free its place for one more that hangs, and
        # the strays would make the worker unhealthy for an error tracker's outage.
        seconds = _ASYNC_SECONDS if inspect.iscoroutinefunction(handler.function) else None
        try:
            async with asyncio.timeout(seconds):
                await self._threads.call(handler.function, ctx, exception)
        except Exception as error:
            log.error("an on_error function failed", **error_fields(error))
