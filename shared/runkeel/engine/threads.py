"""Calling users' code, sync or async, without blocking the event loop."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import structlog

log = structlog.get_logger()

# No call may queue for a thread, or it could start after its time-out or its lease had ended.
_NO_LIMIT_ON_THREADS = 1_000_000


class Exited(Exception):
    """Users' code raised something that would have ended the worker or the run's task."""


class Threads:
    """The threads in which a worker runs sync tools and hooks.

    Python cannot stop a thread. A call that times out is abandoned, and its thread is a *stray*
    until it ends.
    """

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_NO_LIMIT_ON_THREADS, thread_name_prefix="runkeel-tool")
        self._stray: set[Future[Any]] = set()

    @property
    def stray(self) -> int:
        """How many abandoned threads are still running. Each keeps one of the worker's slots."""
        return len(self._stray)

    async def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """Return the result of a function, which runs in a thread unless it is async."""
        try:
            if inspect.iscoroutinefunction(function):
                return await function(*args)
            result = await self._call_in_thread(function, *args)
            return await result if inspect.isawaitable(result) else result
        except (SystemExit, KeyboardInterrupt, BaseExceptionGroup, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise
            raise Exited(type(error).__name__) from error

    def close(self) -> None:
        self._pool.shutdown(wait=False)

    async def _call_in_thread(self, function: Callable[..., Any], *args: Any) -> Any:
        future = self._pool.submit(contextvars.copy_context().run, _call_safely, function, *args)
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            self._stray.add(future)
            log_context = contextvars.copy_context()
            future.add_done_callback(lambda done: log_context.run(self._stray_ended, done))
            raise

    def _stray_ended(self, future: Future[Any]) -> None:
        self._stray.discard(future)
        if not future.cancelled():
            log.warning("a call ended after it was given up", raised=bool(future.exception()))


def _call_safely(function: Callable[..., Any], *args: Any) -> Any:
    try:
        return function(*args)
    except StopIteration as error:  # An asyncio future cannot hold one, and would never end.
        raise Exited("StopIteration") from error
