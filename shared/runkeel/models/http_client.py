"""The HTTP client that all of a worker's models share, and the cheapest way to send through it.

It is openai's client for aiohttp, in which every request and every chunk of a reply passes through
several layers of httpx. Without a proxy those do nothing that we need, and take a tenth of a
step's CPU time. Such requests therefore go straight to the transport's pool of connections.
"""

import asyncio
from base64 import b64encode
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, cast

import aiohttp
import httpx2
import openai
from aiohttp.client_proto import ResponseHandler

from runkeel.models.direct_sender import DirectSender

_KEEPALIVE_SECONDS = 5  # As httpx has it.

# Sends a body, and returns the response as soon as its headers have come.
Sender = Callable[[bytes], Awaitable[httpx2.Response]]


class SharedHttpClient(openai.DefaultAioHttpClient):
    """openai's aiohttp client, with no limit on connections and no cookie jar in its transports.

    aiohttp keeps a jar of its own below httpx's, and only these private methods reach it.
    """

    def connector_for(self, url: httpx2.URL) -> aiohttp.BaseConnector | None:
        """Return the pool that serves a URL, or None if httpx has to handle its requests.

        It has to if they go through a proxy, or if this client is closed and must refuse them.
        """
        transport: Any = self._transport_for_url(url)
        if transport.proxy or self.is_closed:
            return None
        transport.client = transport.get_client()
        return cast(aiohttp.ClientSession, transport.client).connector

    def _init_transport(self, *args: Any, **options: Any) -> httpx2.AsyncBaseTransport:
        return _with_own_session(super()._init_transport(*args, **options))

    def _init_proxy_transport(self, *args: Any, **options: Any) -> httpx2.AsyncBaseTransport:
        return _with_own_session(super()._init_proxy_transport(*args, **options))


class _Connector(aiohttp.TCPConnector):
    """A pool that has the event loop connect by itself when a host has only one address.

    aiohttp always prepares a race between addresses, which makes connecting cost 50% more.
    These methods are private, so aiohttp is pinned to one minor version.
    """

    async def _wrap_create_connection(
        self, *args: Any, addr_infos: list[Any], **options: Any
    ) -> tuple[asyncio.Transport, ResponseHandler]:
        if len(addr_infos) != 1:
            return await super()._wrap_create_connection(*args, addr_infos=addr_infos, **options)
        [(*_, address)] = addr_infos
        host, port = address[:2]
        return await self._wrap_existing_connection(*args, host=host, port=port, **options)


def _with_own_session(transport: Any) -> httpx2.AsyncBaseTransport:
    def new_session() -> aiohttp.ClientSession:
        connector = _Connector(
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
    if isinstance(http, SharedHttpClient) and (connector := http.connector_for(template.url)):
        if template.headers.get("accept-encoding") == http.headers.get("accept-encoding"):
            # aiohttp unpacks these replies, so its default has to take the place of httpx's.
            template.headers.pop("accept-encoding", None)
        return DirectSender(connector, template).send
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
