"""The two ways to learn who a request comes from: a login with a token, or a trusted proxy."""

import hmac
import ipaddress
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from runkeel.core.times import SECOND
from runkeel.errors import RunkeelError
from runkeel.store import logins
from runkeel.store.database import Database
from runkeel.store.logins import LoginRow
from runkeel.store.snapshots import snapshot, transaction
from runkeel.users import User, hash_token, holder_of, new_token

LOGIN_SECONDS = 12 * 3600

_COOKIE_WITH_TLS = "__Host-runkeel"
_COOKIE_PREFIX = "runkeel-"

# Returns the users by name, as they are now.
CurrentUsers = Callable[[], Mapping[str, User]]


class Visitor(NamedTuple):
    """The user behind a request, with the token that their forms must carry."""

    user: User
    csrf_token: str


class LoginRefused(Exception):
    """A token lets nobody in. The text says why."""


class TokenLogins:
    """The logins of users who gave their token, each known by a cookie.

    They are in the database, so they outlive a restart, and logging out ends one on every
    replica. With `by_link`, the token may be in the address.
    """

    def __init__(
        self, db: Database, users: CurrentUsers, *, port: int, https: bool, by_link: bool
    ) -> None:
        self._db = db
        self._users = users
        self._https = https
        # Cookies ignore the port, so two consoles on one machine need two names.
        self._cookie_name = _COOKIE_WITH_TLS if https else f"{_COOKIE_PREFIX}{port}"
        self.by_link = by_link

    async def log_in(self, token: str, response: Response) -> None:
        """Start a login and give the response its cookie, or raise `LoginRefused`."""
        user = holder_of(token, self._users())
        if user is None:
            advice = " The console makes a new one each time it starts." if self.by_link else ""
            raise LoginRefused(f"That token is not valid.{advice}")
        if not user.may_use_console:
            raise LoginRefused(_only_for_the_gateway(user))
        cookie = new_token()
        login = LoginRow(
            cookie_sha256=hash_token(cookie),
            user_name=user.name,
            proof=self._proof(cookie, user),
            ends_at=self._db.clock() + LOGIN_SECONDS * SECOND,
        )
        async with transaction(self._db) as connection:
            await logins.add(connection, login)
        response.set_cookie(
            self._cookie_name, cookie, max_age=LOGIN_SECONDS, httponly=True, secure=self._https
        )

    async def log_out(self, request: Request, response: Response) -> None:
        async with transaction(self._db) as connection:
            await logins.end(connection, list(self._cookies_by_hash(request)))
        response.delete_cookie(self._cookie_name, httponly=True, secure=self._https)

    async def identify(self, request: Request) -> Visitor | None:
        """Return who is logged in, or None if nobody is."""
        cookies = self._cookies_by_hash(request)
        if not cookies:
            return None
        async with snapshot(self._db) as connection:
            found = await logins.find(connection, list(cookies))
        users = self._users()
        for login in found:
            cookie, user = cookies[login.cookie_sha256], users.get(login.user_name)
            if user and user.may_use_console and login.proof == self._proof(cookie, user):
                return Visitor(user, _keyed_hash(cookie, "form"))
        return None

    def _cookies_by_hash(self, request: Request) -> dict[str, str]:
        """Return the cookies that may be a login. A replica on another port may have set one."""
        return {
            hash_token(value): value
            for name, value in request.cookies.items()
            if (name == _COOKIE_WITH_TLS if self._https else name.startswith(_COOKIE_PREFIX))
        }

    def _proof(self, cookie: str, user: User) -> str:
        """Return what ties a login to its user's token, so that a new token ends it.

        A link's token is new at each start, so its logins are tied to no one token.
        """
        return _keyed_hash(cookie, "link" if self.by_link else f"token {user.token_sha256}")


class TrustedProxy:
    """A proxy that has logged the user in, and gives their name in a header.

    The header is believed only on a connection from one of the proxy's addresses.
    """

    def __init__(
        self, users: CurrentUsers, header: str, addresses: Sequence[str], form_secret: str
    ) -> None:
        self._users = users
        self._header = header
        self._form_secret = form_secret
        try:
            self._networks = [ipaddress.ip_network(address.strip()) for address in addresses]
        except ValueError as error:
            raise RunkeelError(f"--proxy-address: {error}") from None

    async def identify(self, request: Request) -> Visitor:
        """Return the user whom the proxy names, or refuse the request."""
        peer = ipaddress.ip_address(request.client.host) if request.client else None
        if peer is None or not any(peer in network for network in self._networks):
            problem = f"{peer} is not a --proxy-address"
            raise HTTPException(403, f"This console is reached through its proxy only: {problem}.")
        names = request.headers.getlist(self._header)
        if len(names) > 1:  # The proxy added its own value to one that the browser sent.
            raise HTTPException(403, f"{self._header} came twice: the proxy must overwrite it.")
        if not any(names):
            raise HTTPException(403, f"The proxy did not say who you are, in {self._header}.")
        # Starlette reads a header as Latin-1, and proxies send names as UTF-8.
        name = names[0].encode("latin-1").decode(errors="replace")
        user = self._users().get(name)
        if user is None:
            raise HTTPException(403, f"{name[:200]} is not in this console's users file.")
        if not user.may_use_console:
            raise HTTPException(403, _only_for_the_gateway(user))
        return Visitor(user, _keyed_hash(self._form_secret, name))


def _keyed_hash(key: str, text: str) -> str:
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()


def _only_for_the_gateway(user: User) -> str:
    return f"The role {user.role} is for the gateway, and cannot enter the console."
