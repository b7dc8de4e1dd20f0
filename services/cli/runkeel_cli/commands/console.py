"""`runkeel console`."""

import getpass
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from runkeel_cli import options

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
        str | None, _console_option("URL", "The address that browsers use, if another.")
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
    new_token: Annotated[
        bool, typer.Option("--new-token", help="Print a token for the users file, and stop.")
    ] = False,
    signing_key: options.SigningKey = None,
    broker_url: options.BrokerUrl = None,
    database_url: options.DatabaseUrl = None,
    namespace: options.Namespace = None,
) -> None:
    """Serve the web page for approvals and runs."""
    import asyncio

    from runkeel import users as users_file
    from runkeel.worker.settings import read_settings
    from runkeel_console import serve
    from runkeel_worker import logs

    if new_token:
        token = users_file.new_token()
        print(f"Give the person this token: {token}")
        print("Add this to their entry in the users file:")
        print(f"  token_sha256: {users_file.hash_token(token)}")
        return
    logs.configure(read_settings())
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
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve_until_stopped(server))


def _account_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user often has no name.
        return "console"


async def _serve_until_stopped(server: AbstractAsyncContextManager[str]) -> None:
    """Serve the console until SIGTERM or Ctrl-C."""
    import asyncio
    import signal

    async with server as link:
        stop = asyncio.Event()
        with suppress(NotImplementedError):  # Windows has only Ctrl-C.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
        print(f"Log in: {link}", flush=True)
        await stop.wait()
