"""Serving an ASGI app beside other work, in an event loop that is not the server's own."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import uvicorn

from runkeel.errors import RunkeelError


class _Server(uvicorn.Server):
    """A uvicorn server that leaves signals to its caller.

    uvicorn would close the port on SIGTERM, and a worker's has to stay open while it drains.
    """

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def bind(host: str, port: int, advice: str) -> socket.socket:
    """Return a listening socket, or raise a `RunkeelError` that ends with `advice`."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise RunkeelError(f"cannot listen on {host}:{port} ({cause}): {advice}") from None
    # Its connections inherit this. asyncio would not set it on them, and a response's body would
    # then wait 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@asynccontextmanager
async def serving(
    app: Callable[..., Any], listener: socket.socket, *, is_guest: bool = False
) -> AsyncIterator[None]:
    """Serve `app` on `listener` in a background task, for as long as the context lasts.

    A guest leaves the access log as it is, because all of a process's uvicorn servers share it.
    """
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=is_guest,  # An address can hold a login token.
        proxy_headers=False,  # A request's peer is its connection's, whatever it claims.
        server_header=False,
        timeout_graceful_shutdown=1,
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]), name="http")
    try:
        yield
    finally:
        server.should_exit = True
        await task
