"""The worker's port. It only reports: nothing that it serves changes anything or holds content."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from faststream.asgi import AsgiResponse
from faststream.asgi.types import Receive, Scope, Send

from runkeel.errors import RunkeelError

Routes = Mapping[str, Callable[[], Awaitable[AsgiResponse]]]


def text(body: str, status: int = 200, **headers: str) -> AsgiResponse:
    kind = {"content-type": "text/plain; charset=utf-8"}
    return AsgiResponse(f"{body}\n".encode(), status, kind | headers)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the worker's: the port has to stay open while it drains."""
        yield


@asynccontextmanager
async def listening(host: str, port: int, routes: Routes) -> AsyncIterator[int]:
    """Serve `routes` and yield the port, which is a free one if `port` is 0."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if (route := routes.get(scope["path"])) is None:
            response = text(f"not found; there are {', '.join(routes)}", 404)
        elif scope["method"] not in ("GET", "HEAD"):
            response = text("read-only", 405, allow="GET, HEAD")
        else:
            response = await route()
        await response(scope, receive, send)

    config = uvicorn.Config(
        app, lifespan="off", ws="none", log_config=None, access_log=False, server_header=False,
        timeout_graceful_shutdown=1,
    )  # fmt: skip
    server = _Server(config)
    with _bind(host, port) as listener:
        task = asyncio.create_task(server.serve([listener]), name="http")
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            await task


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise RunkeelError(
            f"cannot listen on {host}:{port} ({cause}): give each worker its own --http-port, "
            "or 0 for any free one"
        ) from None
