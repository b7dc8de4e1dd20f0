"""The worker's HTTP routes."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from faststream.asgi import AsgiFastStream, AsgiResponse, get
from faststream.asgi.types import ASGIApp, Scope
from prometheus_client import CollectorRegistry, make_asgi_app

from runkeel.errors import RunkeelError


def application(registry: CollectorRegistry, ready: Callable[[], bool]) -> ASGIApp:
    @get
    async def healthz(scope: Scope) -> AsgiResponse:
        return AsgiResponse(b"ok\n", 200)

    @get
    async def readyz(scope: Scope) -> AsgiResponse:
        return AsgiResponse(b"ready\n", 200) if ready() else AsgiResponse(b"not ready\n", 503)

    metrics = make_asgi_app(registry, disable_compression=True)
    return AsgiFastStream(
        asgi_routes=[("/metrics", metrics), ("/healthz", healthz), ("/readyz", readyz)]
    )


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The worker drains first, and answers probes while it does.


@asynccontextmanager
async def listening(app: ASGIApp, host: str, port: int) -> AsyncIterator[int]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise RunkeelError(
            f"cannot listen on {host}:{port} ({error.strerror}): choose another --http-port"
        ) from None
    config = uvicorn.Config(
        app, lifespan="off", log_config=None, access_log=False, timeout_graceful_shutdown=1
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield listener.getsockname()[1]
    finally:
        server.should_exit = True
        await serving
