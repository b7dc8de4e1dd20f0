"""Who a request comes from: by a login with a token, or by a trusted proxy's word."""

import hmac
import ipaddress
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request

from runkeel.errors import RunkeelError
from runkeel_console.users import User, hash_of, new_token

LOGIN_SECONDS = 12 * 3600
MAX_LOGINS_PER_USER = 20

Users = Callable[[], Mapping[str, User]]


class Visitor(NamedTuple):
    user: User
    csrf: str


@dataclass(frozen=True)
class _Login:
    name: str
    token_sha256: str | None
    csrf: str
    ends: float


class Logins:
    """Kept in memory, so logging out ends a login for good, and so does a restart."""

    def __init__(self, users: Users, cookie: str, *, by_link: bool) -> None:
        self._users = users
        self.cookie, self.by_link = cookie, by_link
        self._open: dict[str, _Login] = {}

    def begin(self, token: str) -> str | None:
        """The cookie's value, if the token is a user's."""
        given = hash_of(token.strip())
        user = next((u for u in self._users().values() if u.token_sha256 == given), None)
        if user is None:
            return None
        own = [key for key, login in self._open.items() if login.name == user.name]
        if len(own) >= MAX_LOGINS_PER_USER:
            del self._open[own[0]]
        key = new_token()
        self._open[key] = _Login(user.name, given, new_token(), time.time() + LOGIN_SECONDS)
        return key

    def end(self, request: Request) -> None:
        self._open.pop(request.cookies.get(self.cookie, ""), None)

    def visitor(self, request: Request) -> Visitor | None:
        login = self._open.get(request.cookies.get(self.cookie, ""))
        if login is None or login.ends <= time.time():
            return None
        user = self._users().get(login.name)
        if user is None or user.token_sha256 != login.token_sha256:
            return None
        return Visitor(user, login.csrf)


class Proxy:
    """Believes a header, but only on a connection that comes from the proxy."""

    def __init__(self, users: Users, header: str, addresses: Sequence[str]) -> None:
        self._users, self._header = users, header
        self._secret = secrets.token_bytes()
        try:
            self._networks = [ipaddress.ip_network(address.strip()) for address in addresses]
        except ValueError as error:
            raise RunkeelError(f"--proxy-address: {error}") from None

    def visitor(self, request: Request) -> Visitor:
        peer = ipaddress.ip_address(request.client.host) if request.client else None
        if peer is None or not any(peer in network for network in self._networks):
            raise HTTPException(403, "This console is reached through its proxy only.")
        # Two values would mean that the proxy added its own to one that the browser sent.
        names = request.headers.getlist(self._header)
        if len(names) != 1:
            raise HTTPException(403, "The proxy did not say who you are.")
        name = names[0].encode("latin-1").decode(errors="replace")
        if (user := self._users().get(name)) is None:
            raise HTTPException(403, f"{name[:200]} is not in this console's users file.")
        return Visitor(user, hmac.new(self._secret, name.encode(), "sha256").hexdigest())
