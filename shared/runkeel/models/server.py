"""The server behind a model: its address, which key it may see, and a POST to it."""

import os
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai
from aiohttp import ClientConnectorError, ConnectionTimeoutError

from runkeel.core.limits import as_seconds
from runkeel.definitions.model import Model, fits_header, origin_of
from runkeel.errors import DefinitionError
from runkeel.masking import SecretMask
from runkeel.models.cookies import take_no_more_cookies
from runkeel.models.credentials import NO_RUN, Credentials, Issued, MakeContext
from runkeel.models.http_client import SharedHttpClient, basic_login
from runkeel.models.openai_client import ANONYMOUS_HEADERS, OpenAIClient
from runkeel.models.provider_errors import classify_error
from runkeel.models.providers.needs import DEFAULT_URL, needs_of
from runkeel.models.streams.reader import StreamReader, is_stream
from runkeel.models.wire import MAX_REPLY_BYTES, ModelError, reply_too_large

_CONNECT_SECONDS = 5
_NEVER_CONNECTED = (ConnectionRefusedError, ClientConnectorError, ConnectionTimeoutError)
_ACCOUNT_HEADERS = ("OpenAI-Organization", "OpenAI-Project")


def http_client() -> httpx2.AsyncClient:
    """Return a client for all models to share. Only the worker's concurrency bounds it."""
    return SharedHttpClient()


class Response(NamedTuple):
    """What a server answered to a call that it accepted."""

    content: bytes
    headers: Mapping[str, str]
    issued: Issued | None = None  # What the call was made with, which the content may echo.


class Server:
    """The address at which a model is called, with the keys and headers that may go there.

    What the environment holds was meant for the default address, and goes nowhere else.
    """

    def __init__(self, model: Model, http: httpx2.AsyncClient) -> None:
        default_url = _default_url(http)
        url = urlsplit(model.base_url or default_url)
        origin = origin_of("OPENAI_BASE_URL", url.geturl())
        self.url = url._replace(query="", fragment="").geturl().rstrip("/")
        self.needs = needs_of(origin.host, url.path, model.name)
        self.needs_key = self.needs.key
        self.address = f"{origin.host}:{origin.port}"
        self._is_default = origin == origin_of("OPENAI_BASE_URL", default_url)

        uses_environment = self._is_default and model.api_key is None
        key = os.environ.get("OPENAI_API_KEY") if uses_environment else model.api_key
        self._key = key.strip() if isinstance(key, str) else ""
        # Each token that a function gives counts against the same rate limit.
        self._account: Hashable = (id(key),) if callable(key) else self._key
        self._credentials = Credentials(model)
        if not fits_header(self._key):
            raise DefinitionError("OPENAI_API_KEY must be one line of ASCII")
        self._takes_tenant_keys = (
            uses_environment if model.tenant_keys is None else model.tenant_keys
        )

        take_no_more_cookies(http)
        query = dict(parse_qsl(url.query))
        self._client = OpenAIClient(
            base_url=self.url,
            api_key="unused",  # The client refuses to start without one.
            default_query=query,
            timeout=_connect_timeout(model),
            max_retries=0,  # The client's retries would be billed and not counted.
            http_client=http,
        )
        stock_headers = self._client.stock_headers(from_environment=uses_environment)
        model_headers = {name: value.strip() for name, value in _fixed_headers(model).items()}
        self._headers = {"Authorization": _bearer(self._key)} | stock_headers | model_headers
        # The worker's organization and project are not a tenant's.
        self._tenant_headers = {
            name: value for name, value in stock_headers.items() if name not in _ACCOUNT_HEADERS
        } | model_headers

        self._may_hold_secrets = [
            self._key,
            url.password or "",
            self._client.base_url.password,  # With its escapes undone, as the server sees it.
            basic_login(self._client.base_url),
            *_private_values(model, stock_headers, query),
        ]

    def account(self, tenant_key: str | None) -> Hashable:
        """Return what tells apart the API keys of calls. It is false for a call with no key."""
        return self._tenants_own(tenant_key) or self._account

    def credential_functions(self, tenant_key: str | None) -> tuple[int, ...]:
        """Return the ids of the functions that a tenant's calls depend on for their credentials."""
        return self._credentials.function_ids(for_key=not self._tenants_own(tenant_key))

    async def post(
        self,
        path: str,
        body: bytes,
        tenant_key: str | None,
        make_context: MakeContext = NO_RUN,
        reader: StreamReader | None = None,
    ) -> Response:
        """Return a successful response, or raise `ModelError`.

        A token can expire on its way. So one that is refused is asked for again, and if there is
        a new one the request is sent once more. A refusal is not billed.
        """
        tenant_key = self._tenants_own(tenant_key)
        issued = await self._credentials.ask(make_context, for_key=not tenant_key)
        try:
            return await self._post(path, body, tenant_key, issued, reader)
        except ModelError as error:
            if issued is None or error.reason != "invalid_key":
                raise
            renewed = await self._credentials.ask(make_context, for_key=not tenant_key)
            if renewed == issued:
                # Whatever renews it may be a moment late, so this is worth the model's retries.
                raise ModelError("stale_key", error.message) from None
        return await self._post(path, body, tenant_key, renewed, reader)

    def redact(self, text: str, tenant_key: str | None) -> str:
        """Return text from the server without any fixed secret that was sent to it."""
        return SecretMask(may_hold_secrets=[*self._may_hold_secrets, tenant_key or ""]).redact(text)

    def without_key(self, text: str) -> str:
        """Return text of our own without the model's fixed key."""
        return SecretMask(may_hold_secrets=[self._key]).redact(text)

    async def _post(
        self,
        path: str,
        body: bytes,
        tenant_key: str,
        issued: Issued | None,
        reader: StreamReader | None,
    ) -> Response:
        headers = self._headers_for(tenant_key, issued)
        try:
            response = await self._client.post_bytes(self.url + path, body, headers)
            if reader and is_stream(response):
                # Its headers came before the reply was written, so no bill in them is the real one.
                return Response(await reader.read(response), {}, issued)
            return Response(await _read_body(response), response.headers, issued)
        except openai.APIStatusError as error:
            raise self._refusal(error, tenant_key, issued) from None
        except ModelError:
            raise
        except Exception as error:  # The transport's errors do not all come wrapped.
            raise _connection_error(self.address, error) from None

    def _refusal(
        self, error: openai.APIStatusError, tenant_key: str, issued: Issued | None
    ) -> ModelError:
        failure = classify_error(error.status_code, error.body, error.response.headers)
        if issued is not None:
            failure.message = issued.redact(failure.message)
        elif error.status_code == 401 and not self.account(tenant_key):
            failure.message = f"HTTP 401: {self._missing_key_advice()}"
        return failure

    def _tenants_own(self, tenant_key: str | None) -> str:
        """Return the tenant's key if its calls are to be made with it, and otherwise nothing."""
        key = tenant_key.strip() if tenant_key and self._takes_tenant_keys else ""
        return "" if key == self._key else key

    def _headers_for(self, tenant_key: str, issued: Issued | None) -> dict[str, Any]:
        headers = self._headers
        if tenant_key:
            if not fits_header(tenant_key):
                raise ModelError("invalid_key", "the tenant's API key is not one line of ASCII")
            headers = self._tenant_headers | {"Authorization": _bearer(tenant_key)}
        if issued is None:
            return headers
        own_key = {"Authorization": _bearer(issued.key)} if issued.key else {}
        # The names of headers have no case. As with fixed ones, a tenant's key comes first.
        given = {name.title(): value for name, value in issued.headers.items()}
        if tenant_key:
            given.pop("Authorization", None)
        return headers | own_key | given

    def _missing_key_advice(self) -> str:
        if self._is_default:
            return "the provider wants an API key: set OPENAI_API_KEY"
        return (
            "the server wants an API key: give Model(api_key=...) or tenant_keys=True, "
            "since OPENAI_API_KEY and tenants' keys go only to the default address"
        )


def _default_url(http: httpx2.AsyncClient) -> str:
    # A client that stands in for the network brings its own default address.
    return str(http.base_url) or os.environ.get("OPENAI_BASE_URL", "").strip() or DEFAULT_URL


def _connect_timeout(model: Model) -> httpx2.Timeout:
    """Return a limit on connecting alone, which ends before the call's own time-out would.

    That one is charged, since by then the provider may have the request. httpx's transport counts
    the look-up of the name under `pool`.
    """
    seconds = min(_CONNECT_SECONDS, as_seconds("timeout", model.timeout) * 0.9)
    return httpx2.Timeout(None, connect=seconds, pool=seconds)


def _fixed_headers(model: Model) -> Mapping[str, str]:
    return {} if callable(model.headers) else model.headers


def _bearer(key: str) -> Any:
    return f"Bearer {key}" if key else openai.omit


def _private_values(
    model: Model, stock_headers: dict[str, Any], query: dict[str, str]
) -> Iterator[str]:
    """Yield the values in a request's headers, query and hosted tools that may be credentials."""
    yield from _fixed_headers(model).values()
    for name, value in stock_headers.items():
        if isinstance(value, str) and name not in ANONYMOUS_HEADERS:
            yield value
    yield from (value for name, value in query.items() if name != "api-version")
    for tool in model.hosted_tools:
        yield str(tool.settings.get("authorization", ""))
        yield from map(str, dict(tool.settings.get("headers") or {}).values())


async def _read_body(response: httpx2.Response) -> bytes:
    chunks = []
    size = 0
    try:
        async for chunk in response.aiter_bytes():
            size += len(chunk)
            if size > MAX_REPLY_BYTES:
                raise reply_too_large()
            chunks.append(chunk)
    finally:
        await response.aclose()
    return b"".join(chunks)


def _connection_error(address: str, error: BaseException) -> ModelError:
    """Tell a connection that was never made, which is free, from one that broke.

    This goes by the chain of causes, since the transport renames a refused connection to a
    time-out. Their text is left out, since it can hold the whole URL.
    """
    causes = [error]
    while causes[-1].__cause__ is not None:
        causes.append(causes[-1].__cause__)
    for cause in causes:
        # A broken connection keeps its error, whose frames would keep the prompt in memory.
        cause.__traceback__ = None
    innermost = type(causes[-1]).__name__
    if any(isinstance(cause, _NEVER_CONNECTED) for cause in causes):
        problem = f"no connection to {address} ({innermost}): check base_url or OPENAI_BASE_URL"
        return ModelError("connection", problem)
    return ModelError("connection", f"the connection to {address} broke ({innermost})", billed=True)
