"""The console's wiring."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from pydantic import HttpUrl, ValidationError

from runkeel import Client, RunkeelError, defaults
from runkeel.messages.problems import describe
from runkeel.serving import bind, serving
from runkeel.store.database import Database
from runkeel_console.access import Logins, Proxy, Users
from runkeel_console.app import build
from runkeel_console.guard import LOOPBACK, Guard
from runkeel_console.users import User, UsersFile, hash_of, new_token

_EVERYWHERE = ("", "0.0.0.0", "::")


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
    public = _public(url) if url else None
    token = new_token()
    known = UsersFile(users, need_tokens=not proxy_header) if users else _only(user, token)

    async with AsyncExitStack() as stack:
        listener = stack.enter_context(bind(host, port, "choose another --port, or 0 for any"))
        port = listener.getsockname()[1]
        name = "127.0.0.1" if host in _EVERYWHERE else f"[{host}]" if ":" in host else host
        origin = str(public).removesuffix("/") if public else f"http://{name}:{port}"
        https = origin.startswith("https:")
        # Cookies ignore the port, so two consoles on one machine need two names.
        cookie = "__Host-runkeel" if https else f"runkeel-{port}"
        access = (
            Proxy(known, proxy_header, proxy_addresses)
            if proxy_header
            else Logins(known, cookie, by_link=not users)
        )
        client = Client(broker_url, database_url, namespace=namespace, signing_key=signing_key)
        await stack.enter_async_context(client)
        db = Database(database_url or defaults.DATABASE_URL, size=4)
        stack.push_async_callback(db.close)
        await db.set_clock()
        names = (*LOOPBACK, name, public.host if public else None)
        hosts = {each.strip("[]").lower() for each in names if each}
        app = Guard(build(db, client, access, https=https), hosts, origin)
        await stack.enter_async_context(serving(app, listener))
        yield f"{origin}/" if users else f"{origin}/login?token={token}"


def _public(url: str) -> HttpUrl:
    try:
        parsed = HttpUrl(url)
    except ValidationError:
        raise RunkeelError("--url is an address such as https://console.example.com") from None
    if parsed.path != "/" or parsed.query or parsed.fragment or parsed.username:
        raise RunkeelError("--url takes no path: the console needs a host name or port of its own")
    return parsed


def _only(name: str, token: str) -> Users:
    given = {"name": name, "role": "approver", "tenants": "all", "token_sha256": hash_of(token)}
    try:
        users = {name: User.model_validate(given)}
    except ValidationError as error:
        raise RunkeelError(f"--user: {describe(error)}") from None
    return lambda: users
