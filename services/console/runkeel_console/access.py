"""The two ways to learn who a request comes from: a login with a token, or a trusted proxy."""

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
from runkeel.users import User, holder_of, new_token

LOGIN_SECONDS = 12 * 3600
MAX_LOGINS_PER_USER = 20

# Returns the users by name, as they are now.
CurrentUsers = Callable[[], Mapping[str, User]]


class Visitor(NamedTuple):
    """The user behind a request, with the token that their forms must carry."""

    user: User
    csrf_token: str


@dataclass(frozen=True, kw_only=True)
class _Login:
    """One browser's login. It ends early if its user is removed or given another token."""

    user_name: str
    token_sha256: str | None
    csrf_token: str
    ends_at: float


class TokenLogins:
    """The logins of users who gave their token, each known by a cookie.

    They are kept in memory, so logging out ends a login for good, and so does a restart. With
    `by_link`, the token may be in the address.
    """

    def __init__(self, users: CurrentUsers, cookie_name: str, *, by_link: bool) -> None:
        self._users = users
        self.cookie_name = cookie_name
        self.by_link = by_link
        self._by_cookie: dict[str, _Login] = {}  # Oldest first.

    def log_in(self, token: str) -> str | None:
        """Start a login and return its cookie's value, or return None if no user has the token."""
        user = holder_of(token, self._users())
        if user is None:
            return None
        earlier = [
            cookie for cookie, login in self._by_cookie.items() if login.user_name == user.name
        ]
        if len(earlier) >= MAX_LOGINS_PER_USER:
            del self._by_cookie[earlier[0]]
        cookie = new_token()
        self._by_cookie[cookie] = _Login(
            user_name=user.name,
            token_sha256=user.token_sha256,
            csrf_token=new_token(),
            ends_at=time.time() + LOGIN_SECONDS,
        )
        return cookie

    def log_out(self, request: Request) -> None:
        self._by_cookie.pop(request.cookies.get(self.cookie_name, ""), None)

    def identify(self, request: Request) -> Visitor | None:
        """Return who is logged in, or None if nobody is."""
        login = self._by_cookie.get(request.cookies.get(self.cookie_name, ""))
        if login is None or login.ends_at <= time.time():
            return None
        user = self._users().get(login.user_name)
        if user is None or user.token_sha256 != login.token_sha256:
            return None
        return Visitor(user, login.csrf_token)


class TrustedProxy:
    """A proxy that has logged the user in, and gives their name in a header.

    The header is believed only on a connection from one of the proxy's addresses.
    """

    def __init__(self, users: CurrentUsers, header: str, addresses: Sequence[str]) -> None:
        self._users = users
        self._header = header
        self._csrf_secret = secrets.token_bytes()
        try:
            self._networks = [ipaddress.ip_network(address.strip()) for address in addresses]
        except ValueError as error:
            raise RunkeelError(f"--proxy-address: {error}") from None

    def identify(self, request: Request) -> Visitor:
        """Return the user whom the proxy names, or refuse the request."""
        peer = ipaddress.ip_address(request.client.host) if request.client else None
        if peer is None or not any(peer in network for network in self._networks):
            raise HTTPException(403, "This console is reached through its proxy only.")
        # Two values would mean that the proxy added its own to one that the browser sent.
        names = request.headers.getlist(self._header)
        if len(names) != 1:
            raise HTTPException(403, "The proxy did not say who you are.")
        # Starlette reads a header as Latin-1, and proxies send names as UTF-8.
        name = names[0].encode("latin-1").decode(errors="replace")
        user = self._users().get(name)
        if user is None:
            raise HTTPException(403, f"{name[:200]} is not in this console's users file.")
        return Visitor(user, hmac.new(self._csrf_secret, name.encode(), "sha256").hexdigest())
