"""`runkeel console`."""

import getpass
from pathlib import Path
from typing import Annotated, Any

import typer

from runkeel_cli import options, servers

app = typer.Typer()


def _console_option(name: str, help: str) -> Any:
    return typer.Option(envvar=f"RUNKEEL_CONSOLE_{name}", help=help)


@app.command()
def console(
    host: Annotated[str, _console_option("HOST", "Where to listen.")] = "127.0.0.1",
    port: Annotated[
        int,
        typer.Option(envvar="RUNKEEL_CONSOLE_PORT", min=0, max=65535, help="0 picks a free one."),
    ] = 8080,
    url: Annotated[
        str | None, _console_option("URL", "The address that browsers use, if it differs.")
    ] = None,
    user: Annotated[
        str | None,
        _console_option("USER", "Whom the login link logs in. Default: your account's name."),
    ] = None,
    users: Annotated[
        Path | None,
        _console_option("USERS", "A YAML file of named users, in place of the login link."),
    ] = None,
    proxy_header: Annotated[
        str | None,
        _console_option("PROXY_HEADER", "Take the user's name from this header of a proxy."),
    ] = None,
    proxy_address: Annotated[
        str | None,
        _console_option("PROXY_ADDRESS", "The proxy's addresses or networks, with commas."),
    ] = None,
    new_token: options.NewToken = False,
    signing_key: options.SigningKey = None,
    broker_url: options.BrokerUrl = None,
    database_url: options.DatabaseUrl = None,
    namespace: options.Namespace = None,
) -> None:
    """Serve the web page for approvals and runs."""
    from runkeel_console import serve

    if new_token:
        servers.print_new_token()
        return
    server = serve(
        database_url=database_url,
        broker_url=broker_url,
        namespace=namespace,
        signing_key=signing_key,
        host=host,
        port=port,
        url=url,
        user=user or _account_name(),
        users=users,
        proxy_header=proxy_header,
        proxy_addresses=proxy_address.split(",") if proxy_address else (),
    )
    servers.serve_until_stopped(server, "Log in")


def _account_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user often has no name.
        return "console"
