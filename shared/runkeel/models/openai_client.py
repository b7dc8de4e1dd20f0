"""The openai client, adapted to send only our headers and to build each request cheaply."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import aiohttp
import httpx2
import openai

# The stock client's headers that say nothing about who is calling.
ANONYMOUS_HEADERS = ("Accept", "Content-Type", "User-Agent")
_KEEPALIVE_SECONDS = 5  # As httpx has it.
_MOST_TEMPLATES = 1024  # Each new token makes another.


@dataclass(frozen=True, slots=True)
class _RequestTemplate:
    """The parts of a request that are the same for every call with the same URL and headers."""

    method: str
    url: httpx2.URL
    headers: httpx2.Headers
    extensions: dict[str, Any]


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

    @cached_property
    def _templates(self) -> dict[tuple[Any, ...], _RequestTemplate]:
        return {}

    def _build_request(self, options: Any, *, retries_taken: int = 0) -> httpx2.Request:
        """Let the stock client build the first request, and give later ones only a new body.

        This overrides a private method, because no public one skips that work, which is nearly a
        tenth of a step's CPU time. So openai is pinned to one minor version, and
        `test_openai_client.py` compares what is sent with what the stock client sends.
        """
        key = options.url, *options.headers.items()
        template = self._templates.get(key)
        if template is None:
            stock = super()._build_request(options, retries_taken=retries_taken)
            del stock.headers["Content-Length"]  # The transport counts the body itself.
            template = _RequestTemplate(stock.method, stock.url, stock.headers, stock.extensions)
            if len(self._templates) >= _MOST_TEMPLATES:
                self._templates.clear()
            self._templates[key] = template
        request = httpx2.Request(
            template.method,
            template.url,
            headers=template.headers,
            extensions=template.extensions,
            stream=httpx2.ByteStream(options.content),
        )
        request.read()
        return request
