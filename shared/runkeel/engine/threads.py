"""Calling users' code, sync or async, without blocking the event loop or endangering the worker."""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from runkeel.errors import RunkeelError
from runkeel.logs import log

# No call may queue for a thread, or it could start after its time-out or its lease had ended.
_NO_LIMIT_ON_THREADS = 1_000_000
# How long async code has to clean up and end, once it has been cancelled.
_CLEAN_UP_SECONDS = 5.0
# An asyncio future cannot hold the first, and would take the second for its own cancellation.
_MISREAD_BY_FUTURES = (StopIteration, CancelledError)
# True in the task that runs users' async code, and in every task that is started from it.
_IN_USERS_CODE = contextvars.ContextVar("in_users_code", default=False)

OnStray = Callable[[Future[Any]], None]


class Exited(Exception):
    """Users' code raised something that would have ended the worker or the run's task."""


class _UsersCode:
    """What `users_code` returns. It is a class because `@contextmanager` is slower to enter."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        is_ordinary = isinstance(error, Exception) and not isinstance(error, _MISREAD_BY_FUTURES)
        if error is not None and not is_ordinary:
            raise Exited(type(error).__name__) from error


def users_code() -> _UsersCode:
    """Turn anything at all that plain, sync code of the user's raises into an `Exception`."""
    return _UsersCode()


def text_of(error: BaseException) -> str:
    """Return an exception's text, or its type if even writing the text fails."""
    try:
        with users_code():
            return str(error)
    except Exception:
        return type(error).__name__


def when_stray_ends(stray: Future[Any], callback: Callable[[], None]) -> None:
    """Have a function called on the running event loop, once an abandoned call has ended."""
    loop = asyncio.get_running_loop()

    def on_end(_: Future[Any]) -> None:
        with suppress(RuntimeError):  # The worker has stopped, and its loop is closed.
            loop.call_soon_threadsafe(callback)

    stray.add_done_callback(on_end)


class Threads:
    """The threads and tasks in which a worker runs tools and hooks.

    Python cannot stop a thread. A call that times out is abandoned, and its thread is a *stray*
    until it ends. So is the task of async code that ignores its cancellation.

    With `guards_event_loop`, not even a task that such code starts can end the loop by calling
    `sys.exit()`. That takes the loop's task factory, which a guest in the loop must leave alone.
    """

    def __init__(self, *, guards_event_loop: bool = True) -> None:
        self._guards_event_loop = guards_event_loop
        self._pool = ThreadPoolExecutor(_NO_LIMIT_ON_THREADS, thread_name_prefix="runkeel-tool")
        self._stray: set[Future[Any]] = set()
        self._stray_tasks: set[asyncio.Task[Any]] = set()  # The loop holds them only weakly.
        self._one_more_stray = asyncio.Event()
        self._watchers: set[asyncio.Task[None]] = set()

    @property
    def stray(self) -> int:
        """How many abandoned threads and tasks are still running."""
        return len(self._stray)

    async def fail_past(self, most: int) -> None:
        """Wait until there are more strays than `most`, and then raise."""
        while self.stray <= most:
            await self._one_more_stray.wait()
            self._one_more_stray.clear()
        raise RunkeelError(
            f"over {most:,} calls of tools or hooks have hung, and cannot be stopped"
        )

    async def call(
        self,
        function: Callable[..., Any],
        *args: Any,
        on_stray: OnStray | None = None,
    ) -> Any:
        """Return the result of a function, which runs in a thread unless it is async.

        Whatever the function raises comes out as an `Exception`. If the caller is cancelled while
        the function goes on running, `on_stray` is given the future of its result.
        """
        if inspect.iscoroutinefunction(function):
            return await self._in_its_own_task(lambda: function(*args), on_stray)
        future = self._pool.submit(contextvars.copy_context().run, _call_plainly, function, *args)
        try:
            result = await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            self._abandon(future, on_stray)
            raise
        if inspect.isawaitable(result):
            return await self._in_its_own_task(lambda: result, on_stray)
        return result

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

    async def _in_its_own_task(
        self, start: Callable[[], Awaitable[Any]], on_stray: OnStray | None
    ) -> Any:
        """Await users' code in a task of its own, so that what it does to its task spares ours."""
        if self._guards_event_loop:
            _guard_event_loop()
        task = _start_task(start)
        try:
            await _end_of(task)
        except asyncio.CancelledError:
            if not task.cancel():  # It has ended just now. The caller is cancelled all the same.
                self._future_of(task)  # This takes its exception, which asyncio would log.
                raise
            try:
                await asyncio.wait([task], timeout=_CLEAN_UP_SECONDS)
            finally:
                if not task.done():
                    self._abandon(self._future_of(task), on_stray)
            if not task.done() or task.cancelled():
                raise
        if task.cancelled():
            raise Exited(asyncio.CancelledError.__name__)
        return task.result()

    def _future_of(self, task: asyncio.Task[Any]) -> Future[Any]:
        """Return a future that ends as a task does, so that it can be followed like a thread."""
        future: Future[Any] = Future()

        def pass_on(_: asyncio.Task[Any]) -> None:
            self._stray_tasks.discard(task)
            if task.cancelled():
                future.cancel()
            elif error := task.exception():
                future.set_exception(error)
            else:
                future.set_result(task.result())

        self._stray_tasks.add(task)
        task.add_done_callback(pass_on)
        return future

    def _abandon(self, future: Future[Any], on_stray: OnStray | None) -> None:
        self._stray.add(future)
        self._one_more_stray.set()
        log.warning("a call was given up, and is still running", strays=self.stray)
        log_context = contextvars.copy_context()
        future.add_done_callback(lambda done: log_context.run(self._stray_ended, done))
        if on_stray:
            on_stray(future)

    def _stray_ended(self, future: Future[Any]) -> None:
        self._stray.discard(future)
        if not future.cancelled():
            log.warning("a call ended after it was given up", raised=bool(future.exception()))


def _call_plainly(function: Callable[..., Any], *args: Any) -> Any:
    with users_code():
        return function(*args)


def _guard_event_loop() -> None:
    loop = asyncio.get_running_loop()
    if not isinstance(factory := loop.get_task_factory(), _GuardingTaskFactory):
        loop.set_task_factory(_GuardingTaskFactory(factory))


def _start_task(start: Callable[[], Awaitable[Any]]) -> asyncio.Task[Any]:
    """Start users' async code in a task that raises nothing but an `Exception` or its cancel."""

    async def run() -> Any:
        _IN_USERS_CODE.set(True)
        try:
            return await start()
        except (Exception, asyncio.CancelledError):
            raise
        except BaseException as error:  # A task would pass `SystemExit` on to the event loop.
            raise Exited(type(error).__name__) from error

    return asyncio.create_task(run())


def _end_of(task: asyncio.Task[Any]) -> asyncio.Future[None]:
    """Return a future that is done when a task is, and whose cancellation spares the task."""
    ended = task.get_loop().create_future()

    def on_end(_: asyncio.Task[Any]) -> None:
        if not ended.cancelled():
            ended.set_result(None)

    task.add_done_callback(on_end)
    return ended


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
