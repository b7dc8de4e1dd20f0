"""The client for code that has no event loop: a `Client` on a thread of its own."""

import asyncio
import atexit
import functools
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent import futures
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, overload

from anyio.from_thread import BlockingPortal, start_blocking_portal

from runkeel.client.blocking_stream import BlockingRunStream, Call
from runkeel.client.client import Client
from runkeel.client.durable import DurableEvents
from runkeel.client.run_stream import RunStream
from runkeel.errors import RunkeelError
from runkeel.messages.events import Event

P = ParamSpec("P")
T = TypeVar("T")

# A signal that comes just before a thread blocks, or that another thread takes, does not wake it.
_SIGNAL_CHECK_SECONDS = 0.1


def _blocking(
    method: Callable[Concatenate[Client, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["BlockingClient", P], T]:
    """Return a blocking form of one of `Client`'s methods."""

    @functools.wraps(method)
    def call(self: "BlockingClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        if on_event := kwargs.get("on_event"):
            # On the client's own thread, a callback that used the client would wait for itself.
            kwargs["on_event"] = functools.partial(asyncio.to_thread, on_event)  # type: ignore[arg-type]
        return self._call(lambda: method(self._client, *args, **kwargs))

    return call


def _streaming(
    method: Callable[Concatenate[Client, P], RunStream],
) -> Callable[Concatenate["BlockingClient", P], BlockingRunStream]:
    """Return the form of one of `Client`'s methods whose stream is read with blocking calls."""

    @functools.wraps(method)
    def call(self: "BlockingClient", /, *args: P.args, **kwargs: P.kwargs) -> BlockingRunStream:
        return BlockingRunStream(method(self._client, *args, **kwargs), self._call)

    return call


class BlockingClient:
    """`Client`'s methods as blocking calls. Use it with `with`. Threads may share one."""

    def __init__(
        self,
        broker_url: str | None = None,
        database_url: str | None = None,
        *,
        namespace: str | None = None,
        tenant: str = "default",
        signing_key: str | Path | None = None,
    ) -> None:
        self._client = Client(
            broker_url, database_url, namespace=namespace, tenant=tenant, signing_key=signing_key
        )
        self._portal: BlockingPortal | None = None
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            portal = stack.enter_context(start_blocking_portal())
            # Otherwise leaving the block would wait for the calls of other threads.
            stack.callback(portal.call, functools.partial(portal.stop, cancel_remaining=True))
            stack.enter_context(portal.wrap_async_context_manager(self._client))
            self._portal = portal
            self._stack = stack.pop_all()
        # Left to the garbage collector, the portal would wait for a thread that Python has stopped.
        atexit.register(self.__exit__)
        return self

    def __exit__(self, *_: object) -> None:
        atexit.unregister(self.__exit__)
        self._portal = None
        self._stack.close()

    submit = _blocking(Client.submit)
    run: Callable[..., Any] = _blocking(Client.run)
    result = _blocking(Client.result)
    stream = _streaming(Client.stream)
    follow = _streaming(Client.follow)
    approve = _blocking(Client.approve)
    reject = _blocking(Client.reject)
    answer = _blocking(Client.answer)
    resolve = _blocking(Client.resolve)
    complete = _blocking(Client.complete)
    cancel = _blocking(Client.cancel)
    retry = _blocking(Client.retry)
    what_if = _blocking(Client.what_if)
    erase = _blocking(Client.erase)
    credit = _blocking(Client.credit)
    pause = _blocking(Client.pause)
    resume = _blocking(Client.resume)
    pauses = _blocking(Client.pauses)
    schedules = _blocking(Client.schedules)
    pause_schedule = _blocking(Client.pause_schedule)
    resume_schedule = _blocking(Client.resume_schedule)
    trigger_schedule = _blocking(Client.trigger_schedule)
    remove_durable = _blocking(Client.remove_durable)
    send = _blocking(Client.send)
    get = _blocking(Client.get)
    runs = _blocking(Client.runs)
    waits = _blocking(Client.waits)
    session = _blocking(Client.session)
    upload = _blocking(Client.upload)
    files = _blocking(Client.files)
    file = _blocking(Client.file)

    @overload
    def events(
        self, run_id: str | None = None, *, tenant: str | None = None, durable: None = None
    ) -> AbstractContextManager[Iterator[Event]]: ...

    @overload
    def events(
        self, run_id: str | None = None, *, tenant: str | None = None, durable: str
    ) -> AbstractContextManager["BlockingDurableEvents"]: ...

    def events(
        self, run_id: str | None = None, *, tenant: str | None = None, durable: str | None = None
    ) -> AbstractContextManager[Iterator[Event]]:
        """The events from now on, of one run or of the tenant. The tenant `*` means all."""
        return self._listening(run_id, tenant, durable)

    @contextmanager
    def _listening(
        self, run_id: str | None, tenant: str | None, durable: str | None
    ) -> Iterator[Iterator[Event]]:
        stack = AsyncExitStack()
        listen = functools.partial(self._client.events, run_id, tenant=tenant, durable=durable)
        events = self._call(lambda: stack.enter_async_context(listen()))
        try:
            if isinstance(events, DurableEvents):
                yield BlockingDurableEvents(events, self._call)
            else:
                yield iter(lambda: self._call(events.__anext__), None)
        finally:
            self._call(stack.aclose)

    def _call(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run async work on the client's thread, and wait for its result."""
        portal = self._portal
        if portal is None:
            raise RunkeelError("the client is not open: use `with BlockingClient(...) as client`")
        # It exists before the work does, since a Ctrl-C may come while that is being started.
        waiting: futures.Future[None] = futures.Future()
        try:
            outcome = portal.start_task_soon(_run_while_awaited, work, waiting)
            while not outcome.done():
                futures.wait([outcome], timeout=_SIGNAL_CHECK_SECONDS)
            return outcome.result()
        finally:
            waiting.cancel()


class BlockingDurableEvents:
    """`DurableEvents` for a `for` loop."""

    def __init__(self, events: DurableEvents, call: Call) -> None:
        self._call = call
        self._events = events

    def __iter__(self) -> Self:
        aiter(self._events)
        return self

    def __next__(self) -> Event:
        event: Event = self._call(self._events.__anext__)
        return event

    def acknowledge(self) -> None:
        """Count the latest event as handled now. Call it before a `break` or a `return`."""
        self._call(self._events.acknowledge)


async def _run_while_awaited(work: Callable[[], Awaitable[T]], waiting: futures.Future[None]) -> T:
    """Run work in an asyncio task of its own, which is cancelled if `waiting` or this task is.

    It is cancelled only once. anyio cancels a task again at every `await`, which would cut off
    SQLAlchemy's clean-up.
    """
    task = asyncio.ensure_future(work())

    def cancel_once() -> None:
        if not task.cancelling():
            task.cancel()

    def cancel_from_the_caller(_: object) -> None:
        with suppress(RuntimeError):  # The client has been closed.
            task.get_loop().call_soon_threadsafe(cancel_once)

    waiting.add_done_callback(cancel_from_the_caller)
    try:
        return await asyncio.shield(task)
    finally:
        cancel_once()
