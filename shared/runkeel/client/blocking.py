"""The client, for code that has no event loop."""

import asyncio
import functools
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from runkeel.client.client import Client
from runkeel.errors import RunkeelError
from runkeel.messages.events import Event

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[Client, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["BlockingClient", P], T]:
    @functools.wraps(method)
    def call(self: "BlockingClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        if on_event := kwargs.get("on_event"):
            # On the client's own thread, a callback that used the client would wait for itself.
            kwargs["on_event"] = functools.partial(asyncio.to_thread, on_event)  # type: ignore[arg-type]
        return self._await(method(self._client, *args, **kwargs))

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
        self._loop: asyncio.AbstractEventLoop | None = None

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self._await(self._client.__aenter__())
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._await(self._client.__aexit__())
        finally:
            self._stop()

    submit = _blocking(Client.submit)
    run: Callable[..., Any] = _blocking(Client.run)
    result = _blocking(Client.result)
    approve = _blocking(Client.approve)
    reject = _blocking(Client.reject)
    answer = _blocking(Client.answer)
    resolve = _blocking(Client.resolve)
    cancel = _blocking(Client.cancel)
    retry = _blocking(Client.retry)
    erase = _blocking(Client.erase)
    send = _blocking(Client.send)
    files = _blocking(Client.files)
    file = _blocking(Client.file)

    @contextmanager
    def events(
        self, run_id: str | None = None, *, tenant: str | None = None
    ) -> Iterator[Iterator[Event]]:
        """The events from now on, of one run or of the tenant. The tenant `*` means all."""
        stack = AsyncExitStack()
        events = self._await(stack.enter_async_context(self._client.events(run_id, tenant=tenant)))
        try:
            yield iter(lambda: self._await(events.__anext__()), None)
        finally:
            self._await(stack.aclose())

    def _await(self, work: Coroutine[Any, Any, T]) -> T:
        if self._loop is None:
            work.close()
            raise RunkeelError("the client is not open: use `with BlockingClient(...) as client`")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def _stop(self) -> None:
        assert self._loop is not None
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._loop = None
