"""`runkeel gateway`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from runkeel.core.jsontext import without_nulls
from runkeel.errors import RunkeelError
from runkeel_cli import options, servers

app = typer.Typer()


def _gateway_option(name: str, help: str, **bounds: Any) -> Any:
    return typer.Option(envvar=f"RUNKEEL_GATEWAY_{name}", help=help, **bounds)


def _limit_option(name: str, help: str, default: str) -> Any:
    return _gateway_option(name, help, min=1, show_default=default, rich_help_panel="Limits")


@app.command()
def gateway(
    users: Annotated[
        Path | None, _gateway_option("USERS", "The YAML file of users. Nobody else gets in.")
    ] = None,
    host: Annotated[str, _gateway_option("HOST", "Where to listen.")] = "127.0.0.1",
    port: Annotated[int, _gateway_option("PORT", "0 picks a free one.", min=0, max=65535)] = 8081,
    max_body_bytes: Annotated[
        int | None, _limit_option("MAX_BODY_BYTES", "The size limit of a JSON body.", "1000000")
    ] = None,
    max_upload_bytes: Annotated[
        int | None, _limit_option("MAX_UPLOAD_BYTES", "The size limit of an upload.", "20 MiB")
    ] = None,
    max_upload_memory_bytes: Annotated[
        int | None,
        _limit_option(
            "MAX_UPLOAD_MEMORY_BYTES", "The size limit of all uploads in memory at once.", "128 MiB"
        ),
    ] = None,
    max_wait_seconds: Annotated[
        int | None, _limit_option("MAX_WAIT_SECONDS", "The most that ?wait= may ask for.", "300")
    ] = None,
    max_streams: Annotated[
        int | None,
        _limit_option("MAX_STREAMS", "The most open streams, of all users together.", "1000"),
    ] = None,
    max_streams_per_user: Annotated[
        int | None,
        _limit_option(
            "MAX_STREAMS_PER_USER", "The most open streams of one user who is not a service.", "20"
        ),
    ] = None,
    new_token: options.NewToken = False,
    signing_key: options.SigningKey = None,
    broker_url: options.BrokerUrl = None,
    database_url: options.DatabaseUrl = None,
    namespace: options.Namespace = None,
) -> None:
    """Serve runs over HTTP, for callers that cannot reach the broker."""
    from runkeel import Client
    from runkeel_gateway import GatewayLimits
    from runkeel_gateway.service import serve

    if new_token:
        servers.print_new_token()
        return
    if users is None:
        raise RunkeelError("give --users FILE: the gateway lets in only the users of that file")
    if broker_url and not database_url:
        raise RunkeelError("the gateway needs the database too: set RUNKEEL_DATABASE_URL")
    given: dict[str, Any] = {
        "max_body_bytes": max_body_bytes,
        "max_upload_bytes": max_upload_bytes,
        "max_upload_memory_bytes": max_upload_memory_bytes,
        "max_wait_seconds": max_wait_seconds,
        "max_streams": max_streams,
        "max_streams_per_user": max_streams_per_user,
    }
    limits = GatewayLimits(**without_nulls(given))

    @asynccontextmanager
    async def server() -> AsyncIterator[str]:
        client = Client(broker_url, database_url, namespace=namespace, signing_key=signing_key)
        async with client, serve(users, client, host=host, port=port, limits=limits) as address:
            yield address

    servers.serve_until_stopped(server(), "Serving")
