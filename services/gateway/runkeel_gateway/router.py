"""The gateway as one router. It lets the user in, so no route can forget to ask who is there."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request

from runkeel import Client
from runkeel_gateway.access import Access, OpenStreams
from runkeel_gateway.ag_ui import route as ag_ui
from runkeel_gateway.bodies import refuse_cross_site_form
from runkeel_gateway.limits import GatewayLimits
from runkeel_gateway.logins import Login, LoginDependency, host_login
from runkeel_gateway.routes import events, reading, sending, uploads
from runkeel_gateway.upload_memory import UploadMemory

# `events` comes before `reading`, where a run's id may be the whole rest of the path.
_ROUTERS = (sending.router, events.router, reading.router, uploads.router, ag_ui.router)


def gateway_router(
    login: Callable[..., Any], *, client: Client | None = None, limits: GatewayLimits | None = None
) -> APIRouter:
    """Return the gateway's routes, for a FastAPI application's `include_router`.

    Args:
        login: A FastAPI dependency that returns a `Caller`, or None for someone who is not logged
            in. It may also raise an `HTTPException`.
        client: One that the application opens and closes. It needs the database. By default the
            router makes one from the environment, and opens it in the application's lifespan.
        limits: By default those of `GatewayLimits()`.
    """
    return build_router(host_login(login), client, OpenStreams(limits or GatewayLimits()))


def build_router(log_in: LoginDependency, given: Client | None, streams: OpenStreams) -> APIRouter:
    """Return the router for either kind of login. With no client given, it opens its own."""
    client = given
    upload_memory = UploadMemory(streams.limits)

    @asynccontextmanager
    async def open_own_client(_: object) -> AsyncIterator[None]:
        nonlocal client
        async with Client() as client:
            yield

    async def admit(
        request: Request, login: Annotated[Login, Depends(log_in)]
    ) -> AsyncIterator[None]:
        if client is None:
            raise RuntimeError("the gateway has no client: the application's lifespan has not run")
        refuse_cross_site_form(request)
        async with AsyncExitStack() as until_sent:
            request.state.runkeel_access = Access(
                login=login,
                client=client,
                streams=streams,
                upload_memory=upload_memory,
                until_sent=until_sent,
            )
            yield

    router = APIRouter(
        prefix="/v1",
        tags=["runkeel"],
        dependencies=[Depends(admit)],
        lifespan=None if given else open_own_client,
    )
    for part in _ROUTERS:
        router.include_router(part)
    return router
