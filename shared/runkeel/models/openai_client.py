"""The openai client, adapted to send only our headers and to make each call cheaply."""

from functools import cached_property
from typing import Any, cast

import aiohttp
import httpx2
import openai
from openai._models import FinalRequestOptions

# The stock client's headers that say nothing about who is calling.
ANONYMOUS_HEADERS = ("Accept", "Content-Type", "User-Agent")
_KEEPALIVE_SECONDS = 5  # As httpx has it.
_MOST_TEMPLATES = 1024  # Each new token makes another.


class SharedHttpClient(openai.DefaultAioHttpClient):
    """openai's aiohttp client, with no limit on connections and no cookie jar in its transports.

    aiohttp keeps a jar of its own below httpx's, and only these private methods reach it.
    """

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


class OpenAIClient(openai.AsyncOpenAI):
    """An openai client that sends only the headers that it is given for a call.

    The stock one would send keys from the environment to whichever address it calls.
    """

    @property
    def default_headers(self) -> dict[str, Any]:
        return {}

    def stock_headers(self, *, from_environment: bool) -> dict[str, Any]:
        """Return the headers that the stock client would send, without its telemetry.

        Args:
            from_environment: Whether to include those that it reads from `OPENAI_*` variables.
        """
        headers: dict[str, Any] = {"X-Stainless-Retry-Count": openai.omit}
        for name, value in super().default_headers.items():
            is_users = isinstance(value, str) and not name.startswith("X-Stainless")
            if name in ANONYMOUS_HEADERS or (from_environment and is_users):
                headers[name] = value
        return headers

    async def post_bytes(self, url: str, body: bytes, headers: dict[str, Any]) -> httpx2.Response:
        """Do what `post` does with `stream=True` and no retries, for a fraction of its CPU time.

        The stock client still builds the URL and the headers, and makes the errors. Only its loop
        of retries is left out, which takes a tenth of a step's CPU time even when it is off. No
        public method does that, so openai is pinned to one minor version, and
        `test_openai_client.py` compares this with `post`.
        """
        template = self._template_for(url, headers)
        request = httpx2.Request(
            template.method,
            template.url,
            headers=template.headers,
            extensions=template.extensions,
            stream=httpx2.ByteStream(body),
        )
        request.read()
        # A redirect would take the prompt, and any key in a header, to another host.
        response = await self._client.send(request, stream=True, follow_redirects=False)
        if response.is_success:
            return response
        try:
            await response.aread()
        finally:
            await response.aclose()
        raise self._make_status_error_from_response(response)

    @cached_property
    def _templates(self) -> dict[tuple[Any, ...], httpx2.Request]:
        return {}

    def _template_for(self, url: str, headers: dict[str, Any]) -> httpx2.Request:
        """Return the request, with no body, that the stock client builds for these."""
        key = url, *headers.items()
        if template := self._templates.get(key):
            return template
        options = FinalRequestOptions.construct(
            method="post", url=url, content=b"", headers=headers, security={}
        )
        template = self._build_request(options)
        del template.headers["Content-Length"]  # The transport counts the body itself.
        if len(self._templates) >= _MOST_TEMPLATES:
            self._templates.clear()
        self._templates[key] = template
        return template
