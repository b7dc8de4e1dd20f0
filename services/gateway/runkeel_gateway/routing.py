"""What all of the gateway's routes have in common, wherever they are included."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import Scope

from runkeel import RunkeelError
from runkeel.core.wire.fields import Id
from runkeel.errors import DefinitionError
from runkeel_gateway.errors import ErrorBody, JsonResponse, error_response

TenantQuery = Annotated[
    Id | None, Query(description="By default your only tenant, or else `default`.")
]
WaitSeconds = Annotated[
    float | None,
    Query(
        ge=0,
        allow_inf_nan=False,
        description="Seconds. By default a few, so that a worker can confirm the command.",
    ),
]


class GatewayRoute(APIRoute):
    """A route that gives its errors the gateway's shape, in any application."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_with_errors(request: Request) -> Response:
            try:
                return await handle(request)
            except DefinitionError:
                raise  # A mistake in the application's login.
            except (RunkeelError, RequestValidationError, HTTPException) as error:
                return error_response(error)

        return handle_with_errors

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """Tell `a/events`, the events of the run `a`, from the run `a%2Fevents`."""
        last_part = self.path.rpartition("/")[2]
        raw_path: bytes = scope.get("raw_path") or b""
        if raw_path.lower().endswith(f"%2f{last_part}".encode()):
            return Match.NONE, {}
        return super().matches(scope)


def new_router() -> APIRouter:
    """Return the router for one module's routes."""
    errors: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": ErrorBody, "description": "The request was refused."},
        503: {"model": ErrorBody, "description": "The broker or the database is away."},
    }
    return APIRouter(
        route_class=GatewayRoute, default_response_class=JsonResponse, responses=errors
    )
