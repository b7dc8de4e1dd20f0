"""The protections that every request gets, whatever its route."""

from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = ("localhost", "127.0.0.1", "::1")
HEALTH = "/healthz"

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_SECURITY_HEADERS = {
    "content-security-policy": _CONTENT_SECURITY_POLICY,
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class SecurityMiddleware:
    """Refuses a request for another host or from another site, and adds the security headers."""

    def __init__(self, app: ASGIApp, hosts: Collection[str], origin: str | None) -> None:
        self._app = app
        self._hosts = hosts
        self._origin = origin

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        responder = self._refusal(scope) or self._app
        await responder(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        """Return the response that refuses a request, or None if it may go on."""
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # Another site can point a name of its own at this address (DNS rebinding). The health
        # check is exempt, because a probe may send any name.
        if _hostname(host) not in self._hosts and scope["path"] != HEALTH:
            advice = (
                f"The console does not answer to the name {host[:200]!r}. Start it with --url and "
                "the address that browsers use. A proxy must pass the Host header on."
            )
            return PlainTextResponse(advice, 400)
        own_origins = (None, self._origin, f"http://{host}", f"https://{host}")
        if scope["method"] not in ("GET", "HEAD") and headers.get("origin") not in own_origins:
            problem = (
                "Nothing was sent: the form came from another address than the console's. "
                "Behind a proxy, start the console with --url and the address that browsers use."
            )
            return PlainTextResponse(problem, 403)
        return None


def _hostname(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
