"""Calls users' code, sync or async, without blocking the loop."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import structlog

log = structlog.get_logger()


class Exited(Exception):
    """User code raised something that would have ended the worker or the run's task."""


class Threads:
    def __init__(self) -> None:
        # No call may queue for a thread: it would start after its time-out, or its lease.
        self._pool = ThreadPoolExecutor(max_workers=1_000_000, thread_name_prefix="runkeel-tool")
        self._stray: set[Future[Any]] = set()

    @property
    def stray(self) -> int:
        """Threads that timed out and are still running. Each keeps a slot."""
        return len(self._stray)

    async def call(self, function: Callable[..., Any], *args: Any) -> Any:
        try:
            if inspect.iscoroutinefunction(function):
                return await function(*args)
            result = await self._in_thread(function, *args)
            return await result if inspect.isawaitable(result) else result
        except (SystemExit, KeyboardInterrupt, BaseExceptionGroup, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise
            raise Exited(type(error).__name__) from error

    async def _in_thread(self, function: Callable[..., Any], *args: Any) -> Any:
        future = self._pool.submit(contextvars.copy_context().run, _no_stop, function, *args)
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            self._stray.add(future)
            context = contextvars.copy_context()
            future.add_done_callback(lambda done: context.run(self._ended, done))
            raise

    def _ended(self, future: Future[Any]) -> None:
        self._stray.discard(future)
        if not future.cancelled():
            log.warning("a call ended after it was given up", raised=bool(future.exception()))

    def close(self) -> None:
        self._pool.shutdown(wait=False)


def _no_stop(function: Callable[..., Any], *args: Any) -> Any:
    try:
        return function(*args)
    except StopIteration as error:  # A future cannot hold one, and would never end.
        raise Exited("StopIteration") from error
