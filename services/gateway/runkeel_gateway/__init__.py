"""The gateway: runs over HTTP, to include in a FastAPI application that has its own login."""

from runkeel.errors import MissingExtra

try:
    import ag_ui  # noqa: F401
    import fastapi  # noqa: F401
    import sse_starlette  # noqa: F401
except ImportError as error:
    raise MissingExtra("The gateway", "gateway") from error

from runkeel_gateway.limits import GatewayLimits
from runkeel_gateway.logins import Caller
from runkeel_gateway.router import gateway_router

__all__ = ["Caller", "GatewayLimits", "gateway_router"]
