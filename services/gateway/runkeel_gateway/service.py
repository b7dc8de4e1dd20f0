"""The gateway as a service of its own, with the users of a file."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse

from runkeel import Client
from runkeel.logs import log
from runkeel.serving import bind, serving
from runkeel.users import UsersFile
from runkeel_gateway.access import OpenStreams
from runkeel_gateway.errors import JsonResponse, error_response
from runkeel_gateway.limits import GatewayLimits
from runkeel_gateway.logins import token_login
from runkeel_gateway.router import build_router


def build_app(users: UsersFile, client: Client, streams: OpenStreams) -> FastAPI:
    """Return the application, for a client that is open while it serves."""
    app = FastAPI(
        title="runkeel gateway",
        version=version("runkeel"),
        docs_url=None,  # Both pages would load scripts from another site.
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={HTTPException: _answer_error, Exception: _answer_error},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.include_router(build_router(token_login(users), client, streams))

    @app.get("/healthz", response_class=PlainTextResponse)
    async def health() -> str:
        """Say that the process is alive. An outage elsewhere is nothing that a restart cures."""
        return "ok"

    return app


@asynccontextmanager
async def serve(
    users: Path,
    client: Client,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    limits: GatewayLimits | None = None,
) -> AsyncIterator[str]:
    """Serve with an open client until the block ends, and yield the address."""
    streams = OpenStreams(limits or GatewayLimits())
    # A console behind a proxy may share the file. Its users who have no token cannot come in here.
    users_file = UsersFile(users, need_tokens=False)
    _warn_of_callers_with_every_agent(users_file)
    app = build_app(users_file, client, streams)
    with bind(host, port, "choose another --port, or 0 for any") as listener:
        async with serving(app, listener):
            name = f"[{host}]" if ":" in host else host
            yield f"http://{name}:{listener.getsockname()[1]}"
            await streams.close()


def _warn_of_callers_with_every_agent(file: UsersFile) -> None:
    """An agent that is meant only as another's child may have no guardrails of its own."""
    for user in file.current_users().values():
        if user.is_end_user and "agents" not in user.model_fields_set:
            advice = "list the open ones under `agents`, or write `agents: all`"
            log.warning("an end user may start every agent", user=user.name, advice=advice)


async def _answer_error(_: Request, error: Exception) -> JsonResponse:
    return error_response(error)
