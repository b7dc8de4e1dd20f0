"""The worker's port. It only reports: nothing that it serves changes anything or holds content."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from faststream.asgi import AsgiResponse
from faststream.asgi.types import Receive, Scope, Send

from runkeel.serving import bind, serving

Routes = dict[str, Callable[[], Awaitable[AsgiResponse]]]


def text(body: str, status: int = 200, **headers: str) -> AsgiResponse:
    kind = {"content-type": "text/plain; charset=utf-8"}
    return AsgiResponse(f"{body}\n".encode(), status, kind | headers)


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

    with bind(host, port, "give each worker its own --http-port, or 0 for a free one") as listener:
        async with serving(app, listener):
            yield listener.getsockname()[1]
