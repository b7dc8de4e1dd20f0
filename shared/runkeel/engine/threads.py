"""Calling users' code, sync or async, without blocking the event loop or endangering the worker."""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import structlog

log = structlog.get_logger()

# No call may queue for a thread, or it could start after its time-out or its lease had ended.
_NO_LIMIT_ON_THREADS = 1_000_000
# An asyncio future cannot hold the first, and would take the second for its own cancellation.
_MISREAD_BY_FUTURES = (StopIteration, CancelledError)
# True in the task that runs users' async code, and in every task that is started from it.
_IN_USERS_CODE = contextvars.ContextVar("in_users_code", default=False)


class Exited(Exception):
    """Users' code raised something that would have ended the worker or the run's task."""


@contextmanager
def users_code() -> Iterator[None]:
    """Turn anything at all that plain, sync code of the user's raises into an `Exception`."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, Exception) and not isinstance(error, _MISREAD_BY_FUTURES):
            raise
        raise Exited(type(error).__name__) from error


def text_of(error: BaseException) -> str:
    """Return an exception's text, or its type if even writing the text fails."""
    try:
        with users_code():
            return str(error)
    except Exception:
        return type(error).__name__


class Threads:
    """The threads and tasks in which a worker runs tools and hooks.

    Python cannot stop a thread. A call that times out is abandoned, and its thread is a *stray*
    until it ends.
    """

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_NO_LIMIT_ON_THREADS, thread_name_prefix="runkeel-tool")
        self._stray: set[Future[Any]] = set()
        self._watchers: set[asyncio.Task[None]] = set()

    @property
    def stray(self) -> int:
        """How many abandoned threads are still running."""
        return len(self._stray)

    async def call(
        self,
        function: Callable[..., Any],
        *args: Any,
        on_stray: Callable[[Future[Any]], None] | None = None,
    ) -> Any:
        """Return the result of a function, which runs in a thread unless it is async.

        Whatever the function raises comes out as an `Exception`. If the caller is cancelled while
        a thread is running, `on_stray` is given that thread's future.
        """
        if inspect.iscoroutinefunction(function):
            return await _in_its_own_task(lambda: function(*args))
        future = self._pool.submit(contextvars.copy_context().run, _call_plainly, function, *args)
        try:
            result = await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            self._abandon(future)
            if on_stray:
                on_stray(future)
            raise
        return await _in_its_own_task(lambda: result) if inspect.isawaitable(result) else result

    def watch(self, watcher: Coroutine[Any, Any, None]) -> None:
        """Run a task that waits for a stray thread, for as long as the worker lives."""
        task = asyncio.create_task(watcher)
        self._watchers.add(task)
        task.add_done_callback(self._watchers.discard)

    async def close(self) -> None:
        self._pool.shutdown(wait=False)
        for watcher in self._watchers:
            watcher.cancel()
        await asyncio.gather(*self._watchers, return_exceptions=True)

    def _abandon(self, future: Future[Any]) -> None:
        self._stray.add(future)
        log_context = contextvars.copy_context()
        future.add_done_callback(lambda done: log_context.run(self._stray_ended, done))

    def _stray_ended(self, future: Future[Any]) -> None:
        self._stray.discard(future)
        if not future.cancelled():
            log.warning("a call ended after it was given up", raised=bool(future.exception()))


def _call_plainly(function: Callable[..., Any], *args: Any) -> Any:
    with users_code():
        return function(*args)


async def _in_its_own_task(start: Callable[[], Awaitable[Any]]) -> Any:
    """Await users' code in a task of its own, so that nothing it does to its task touches ours."""
    caller = asyncio.current_task()
    assert caller is not None
    loop = caller.get_loop()
    if not isinstance(factory := loop.get_task_factory(), _GuardingTaskFactory):
        loop.set_task_factory(_GuardingTaskFactory(factory))

    async def run() -> Any:
        _IN_USERS_CODE.set(True)
        try:
            return await start()
        except (Exception, asyncio.CancelledError):
            raise
        except BaseException as error:  # A task would pass `SystemExit` on to the event loop.
            raise Exited(type(error).__name__) from error

    try:
        return await asyncio.create_task(run())
    except asyncio.CancelledError as error:
        if caller.cancelling():
            raise
        raise Exited(type(error).__name__) from error


class _GuardingTaskFactory:
    """Keeps `sys.exit()` in a task that users' code starts from ending the event loop.

    Every other task is made just as it was before this factory was installed.
    """

    def __init__(self, earlier: Callable[..., asyncio.Future[Any]] | None) -> None:
        self._make = earlier or _plain_task

    def __call__(self, loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> Any:
        if not (_IN_USERS_CODE.get() and isinstance(work, Coroutine)):
            return self._make(loop, work, **options)
        task = self._make(loop, _without_exit(work), **options)
        # A task that is cancelled before it starts never reaches `work`, and Python would warn.
        task.add_done_callback(lambda _: work.close())
        return task


def _plain_task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
    return asyncio.Task(work, loop=loop, **options)


async def _without_exit(work: Awaitable[Any]) -> Any:
    try:
        return await work
    except (SystemExit, KeyboardInterrupt) as error:
        raise Exited(type(error).__name__) from error
