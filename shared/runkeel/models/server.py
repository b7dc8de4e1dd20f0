"""The server behind a model: its address, which key it may see, and a POST to it."""

import os
import re
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai
from aiohttp import ClientConnectorError

from runkeel.definitions.model import Model, fits_header, origin_of
from runkeel.errors import DefinitionError
from runkeel.models.faults import fault_of
from runkeel.models.wire import Fault, bad_reply

MAX_REPLY_BYTES = 16 * 1024 * 1024

_OPENAI = "https://api.openai.com/v1"
_ACCOUNT = ("OpenAI-Organization", "OpenAI-Project")
_PLAIN = ("Accept", "Content-Type", "User-Agent")
_SHORTEST_SECRET = 8


def http_client() -> httpx2.AsyncClient:
    """Shared by all models. The worker's own concurrency is the only bound on connections."""
    # To aiohttp 0 means no limit, while None would leave its default of 100.
    return openai.DefaultAioHttpClient(limits=httpx2.Limits(max_connections=0))


class _Client(openai.AsyncOpenAI):
    """Sends only the headers that it is given for a call."""

    @property
    def default_headers(self) -> dict[str, Any]:
        return {}

    @cached_property
    def _patterns(self) -> dict[tuple[str, Any], dict[str, Any]]:
        return {}

    def _build_request(self, options: Any, *, retries_taken: int = 0) -> httpx2.Request:
        """Only the body differs between calls, and building the rest is a fifth of a step's CPU."""
        key = options.url, options.headers["Authorization"]
        if key not in self._patterns:
            built = super()._build_request(options, retries_taken=retries_taken)
            del built.headers["Content-Length"]  # The transport counts the body itself.
            self._patterns[key] = {
                name: getattr(built, name) for name in ("method", "url", "headers", "extensions")
            }
        request = httpx2.Request(**self._patterns[key], stream=httpx2.ByteStream(options.content))
        request.read()
        return request

    def usual_headers(self, ambient: bool) -> dict[str, Any]:
        """The client's own but for its telemetry, and if `ambient` those from the environment."""
        return {"X-Stainless-Retry-Count": openai.omit} | {
            name: value
            for name, value in super().default_headers.items()
            if name in _PLAIN
            or (ambient and isinstance(value, str) and not name.startswith("X-Stainless"))
        }


class Server:
    def __init__(self, model: Model, http: httpx2.AsyncClient) -> None:
        # A client that stands in for the network brings its own default address.
        default = str(http.base_url) or os.environ.get("OPENAI_BASE_URL", "").strip() or _OPENAI
        url = urlsplit(model.base_url or default)
        origin = origin_of("OPENAI_BASE_URL", url.geturl())
        self.url = url._replace(query="", fragment="").geturl().rstrip("/")
        self._address = f"{origin[1]}:{origin[2]}"
        self.is_openai = re.fullmatch(r"(.*\.)?api\.openai\.com", origin[1]) is not None
        self.is_azure = origin[1].endswith((".openai.azure.com", ".cognitiveservices.azure.com"))

        # What the environment holds was meant for the default address, and goes nowhere else.
        self._is_default = origin == origin_of("OPENAI_BASE_URL", default)
        ambient = self._is_default and model.api_key is None
        self._key = (
            os.environ.get("OPENAI_API_KEY", "") if ambient else model.api_key or ""
        ).strip()
        if not fits_header(self._key):
            raise DefinitionError("OPENAI_API_KEY must be one line of ASCII")
        self._tenant_keys = ambient if model.tenant_keys is None else model.tenant_keys
        query = dict(parse_qsl(url.query))
        self._client = _Client(
            base_url=self.url,
            api_key="unused",  # The client refuses to start without one.
            timeout=None,
            http_client=http,
        )
        own = {name: value.strip() for name, value in model.headers.items()}
        usual = self._client.usual_headers(ambient)
        self._headers = {"Authorization": _bearer(self._key)} | usual | own
        # The worker's organization and project are not a tenant's.
        self._tenant_headers = {k: v for k, v in usual.items() if k not in _ACCOUNT} | own
        # Each option that is left out costs a deep copy of its default in every call.
        self._options: openai.RequestOptions = {
            "params": query,
            "max_retries": 0,  # The client's retries would be billed and not counted.
            "timeout": None,
            "security": {},
            # A redirect would take the prompt, and any key in a header, to another host.
            "follow_redirects": False,
        }
        hosted = [tool.settings for tool in model.hosted_tools]
        self._secrets = [
            *(self._key, url.password or "", *own.values()),
            *(x for name, x in usual.items() if isinstance(x, str) and name not in _PLAIN),
            *(value for name, value in query.items() if name != "api-version"),
            *(str(settings.get("authorization", "")) for settings in hosted),
            *(str(x) for settings in hosted for x in dict(settings.get("headers") or {}).values()),
        ]

    def key(self, tenant_key: str | None) -> str:
        return tenant_key.strip() if tenant_key and self._tenant_keys else self._key

    async def post(self, path: str, body: bytes, tenant_key: str | None) -> bytes:
        headers, key = self._headers, self.key(tenant_key)
        if key != self._key:
            if not fits_header(key):
                raise Fault("invalid_key", "the tenant's API key is not one line of ASCII")
            headers = self._tenant_headers | {"Authorization": _bearer(key)}
        try:
            response = await self._client.post(
                self.url + path,
                cast_to=httpx2.Response,
                content=body,
                options={**self._options, "headers": headers},
                stream=True,
            )
            return await _content(response)
        except openai.APIStatusError as error:
            fault = fault_of(error.status_code, error.body, error.response.headers)
            if error.status_code == 401 and not key:
                fault.message = f"HTTP 401: {self._missing_key()}"
            raise fault from None
        except Fault:
            raise
        except Exception as error:  # The transport's errors do not all come wrapped.
            raise _connection_fault(self._address, error) from None

    def redact(self, text: str, tenant_key: str | None) -> str:
        for word in " ".join([*self._secrets, tenant_key or ""]).split():
            if len(word) >= _SHORTEST_SECRET:
                text = text.replace(word, "[secret]")
        return text

    def _missing_key(self) -> str:
        if self._is_default:
            return "the provider wants an API key: set OPENAI_API_KEY"
        return (
            "the server wants an API key: give Model(api_key=...) or tenant_keys=True, "
            "since OPENAI_API_KEY and tenants' keys go only to the default address"
        )


def _bearer(key: str) -> Any:
    return f"Bearer {key}" if key else openai.omit


async def _content(response: httpx2.Response) -> bytes:
    chunks, size = [], 0
    try:
        async for chunk in response.aiter_bytes():
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                raise bad_reply(f"the reply is over {MAX_REPLY_BYTES >> 20} MiB")
            chunks.append(chunk)
    finally:
        await response.aclose()
    return b"".join(chunks)


def _connection_fault(address: str, error: BaseException) -> Fault:
    """Goes by the innermost error: the transport renames a refused connection to a time-out.

    Their text is left out, since it can hold the whole URL.
    """
    causes = [error]
    while causes[-1].__cause__ is not None:
        causes.append(causes[-1].__cause__)
    cause = type(causes[-1]).__name__
    if any(isinstance(each, ConnectionRefusedError | ClientConnectorError) for each in causes):
        problem = f"no connection to {address} ({cause}): check base_url or OPENAI_BASE_URL"
        return Fault("connection", problem)
    return Fault("connection", f"the connection to {address} broke ({cause})", billed=True)
