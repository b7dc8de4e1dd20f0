"""The HTTP client that all of a worker's models share, and the cheapest way to send through it.

It is openai's client for aiohttp, in which every request and every chunk of a reply passes through
several layers of httpx. Without a proxy those do nothing that we need, and take a tenth of a
step's CPU time. Such requests are therefore given straight to the transport's aiohttp session.
"""

from base64 import b64encode
from collections.abc import AsyncGenerator, Awaitable, Callable
from functools import partial
from typing import Any, cast

import aiohttp
import httpx2
import openai

_KEEPALIVE_SECONDS = 5  # As httpx has it.

# Sends a body, and returns the response as soon as its headers have come.
Sender = Callable[[bytes], Awaitable[httpx2.Response]]


class SharedHttpClient(openai.DefaultAioHttpClient):
    """openai's aiohttp client, with no limit on connections and no cookie jar in its transports.

    aiohttp keeps a jar of its own below httpx's, and only these private methods reach it.
    """

    def session_for(self, url: httpx2.URL) -> aiohttp.ClientSession | None:
        """Return the session that serves a URL, or None if httpx has to handle its requests.

        It has to if they go through a proxy, or if this client is closed and must refuse them.
        """
        transport: Any = self._transport_for_url(url)
        if transport.proxy or self.is_closed:
            return None
        transport.client = transport.get_client()
        return cast(aiohttp.ClientSession, transport.client)

    def _init_transport(self, *args: Any, **options: Any) -> httpx2.AsyncBaseTransport:
        return _with_own_session(super()._init_transport(*args, **options))

    def _init_proxy_transport(self, *args: Any, **options: Any) -> httpx2.AsyncBaseTransport:
        return _with_own_session(super()._init_proxy_transport(*args, **options))


def _with_own_session(transport: Any) -> httpx2.AsyncBaseTransport:
    def new_session() -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(
            limit=0, ssl=transport.ssl_context, keepalive_timeout=_KEEPALIVE_SECONDS
        )
        return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())

    transport.client = new_session
    return cast(httpx2.AsyncBaseTransport, transport)


def sender_for(http: httpx2.AsyncClient, template: httpx2.Request) -> Sender:
    """Return the function that sends requests which differ from `template` only in their body.

    It follows no redirect, which would take the prompt and any key in a header to another host.
    """
    if login := basic_login(template.url):
        # aiohttp refuses a request that has a login both in its URL and in a header.
        template.headers["Authorization"] = f"Basic {login}"
        template.url = template.url.copy_with(userinfo=b"")
    if isinstance(http, SharedHttpClient) and (session := http.session_for(template.url)):
        if template.headers.get("accept-encoding") == http.headers.get("accept-encoding"):
            # aiohttp unpacks these replies, so its default has to take the place of httpx's.
            template.headers.pop("accept-encoding", None)
        return _DirectSender(session, template).send
    return partial(_send_through_httpx, http, template)


def basic_login(url: httpx2.URL) -> str:
    """Return a URL's user and password as they are sent, or "" if it has none."""
    return b64encode(f"{url.username}:{url.password}".encode()).decode() if url.userinfo else ""


async def _send_through_httpx(
    http: httpx2.AsyncClient, template: httpx2.Request, body: bytes
) -> httpx2.Response:
    request = httpx2.Request(
        template.method,
        template.url,
        headers=template.headers,
        extensions=template.extensions,
        stream=httpx2.ByteStream(body),
    )
    request.read()
    return await http.send(request, stream=True, follow_redirects=False)


class _DirectSender:
    """Gives aiohttp what openai's transport would give it, worked out once for all requests."""

    def __init__(self, session: aiohttp.ClientSession, template: httpx2.Request) -> None:
        self._session = session
        self._template = template
        self._url = str(template.url)
        self._headers = dict(template.headers)
        limits = template.extensions["timeout"]
        self._timeout = aiohttp.ClientTimeout(
            connect=limits["pool"], sock_connect=limits["connect"], sock_read=limits["read"]
        )

    async def send(self, body: bytes) -> httpx2.Response:
        response = await self._session.post(
            self._url,
            data=body,
            headers=self._headers,
            timeout=self._timeout,
            allow_redirects=False,
        )
        return _DirectResponse(response, self._template)


class _DirectResponse(httpx2.Response):
    """aiohttp's response, in the type that openai's errors and httpx's reader of events expect."""

    def __init__(self, source: aiohttp.ClientResponse, request: httpx2.Request) -> None:
        unused = httpx2.AsyncByteStream()
        super().__init__(source.status, headers=source.raw_headers, stream=unused, request=request)
        self.headers.encoding = "latin-1"  # It fits any bytes, so httpx need not try others.
        self._source = source

    async def aiter_bytes(self, chunk_size: int | None = None) -> AsyncGenerator[bytes, None]:
        self.is_stream_consumed = True
        while chunk := await self._source.content.readany():
            yield chunk

    async def aclose(self) -> None:
        self.is_closed = True
        self._source.release()  # This closes the connection, unless all of the reply has come.
