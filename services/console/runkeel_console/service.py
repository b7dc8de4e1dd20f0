"""Starting the console: its socket, its users, its client and its database."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from pydantic import HttpUrl, ValidationError

from runkeel import Client, RunkeelError, defaults
from runkeel.messages.problems import describe
from runkeel.serving import bind, serving
from runkeel.store import logins
from runkeel.store.database import Database
from runkeel.store.snapshots import transaction
from runkeel.users import User, UsersFile, hash_token, new_token
from runkeel_console.access import CurrentUsers, TokenLogins, TrustedProxy
from runkeel_console.app import build_app
from runkeel_console.security import LOOPBACK, SecurityMiddleware

_ALL_INTERFACES = ("", "0.0.0.0", "::")


@asynccontextmanager
async def serve(
    *,
    database_url: str | None = None,
    broker_url: str | None = None,
    namespace: str | None = None,
    signing_key: Path | None = None,
    host: str = "127.0.0.1",
    port: int = 0,
    url: str | None = None,
    user: str = "console",
    users: Path | None = None,
    proxy_header: str | None = None,
    proxy_addresses: Sequence[str] = (),
) -> AsyncIterator[str]:
    """Serve until the block ends, and yield the address to open.

    With no `users` file that address is a link that logs in as `user`, an approver of every tenant.
    """
    if (proxy_header or proxy_addresses) and not (proxy_header and proxy_addresses and users):
        raise RunkeelError("behind a proxy, give all of --proxy-header, --proxy-address, --users")
    database_url = database_url or os.environ.get("RUNKEEL_DATABASE_URL")
    if not database_url and (broker_url or os.environ.get("RUNKEEL_BROKER_URL")):
        raise RunkeelError("the console needs the database too: set RUNKEEL_DATABASE_URL")
    public_url = _parse_public_url(url) if url else None
    token = new_token()
    current_users: CurrentUsers
    if users:
        current_users = UsersFile(users, need_tokens=not proxy_header).current_users
    else:
        current_users = _single_user(user, token)

    async with AsyncExitStack() as stack:
        listener = stack.enter_context(bind(host, port, "choose another --port, or 0 for any"))
        port = listener.getsockname()[1]
        name = _host_in_url(host)
        origin = str(public_url).removesuffix("/") if public_url else f"http://{name}:{port}"
        client = Client(broker_url, database_url, namespace=namespace, signing_key=signing_key)
        await stack.enter_async_context(client)
        db = Database(database_url or defaults.DATABASE_URL, size=4)
        stack.push_async_callback(db.close)
        await db.set_clock()
        access: TrustedProxy | TokenLogins
        if proxy_header:
            async with transaction(db) as connection:
                form_secret = await logins.form_secret(connection)
            access = TrustedProxy(current_users, proxy_header, proxy_addresses, form_secret)
        else:
            https = origin.startswith("https:")
            access = TokenLogins(db, current_users, port=port, https=https, by_link=not users)
        names = (*LOOPBACK, name, public_url.host if public_url else None)
        hosts = {each.strip("[]").lower() for each in names if each}
        app = build_app(db, client, access)
        await stack.enter_async_context(serving(SecurityMiddleware(app, hosts, origin), listener))
        stack.callback(setattr, app.state, "is_closing", True)
        yield f"{origin}/" if users else f"{origin}/login?token={token}"


def _host_in_url(host: str) -> str:
    """Return how a browser on this machine names the address that the console listens on."""
    if host in _ALL_INTERFACES:
        return "127.0.0.1"
    return f"[{host}]" if ":" in host else host


def _parse_public_url(url: str) -> HttpUrl:
    try:
        parsed = HttpUrl(url)
    except ValidationError:
        raise RunkeelError("--url is an address such as https://console.example.com") from None
    if parsed.path != "/" or parsed.query or parsed.fragment or parsed.username:
        raise RunkeelError("--url takes no path: the console needs a host name or port of its own")
    return parsed


def _single_user(name: str, token: str) -> CurrentUsers:
    """Return the one user of a console with no users file: an approver of every tenant."""
    given = {"name": name, "role": "approver", "tenants": "all", "token_sha256": hash_token(token)}
    try:
        users = {name: User.model_validate(given)}
    except ValidationError as error:
        raise RunkeelError(f"--user: {describe(error)}") from None
    return lambda: users
