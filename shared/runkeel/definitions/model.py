"""Which model an agent calls, where, and at what price."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlsplit

from annotated_types import Predicate
from pydantic import StringConstraints

from runkeel.core.jsontext import dumps
from runkeel.core.limits import Dollars, Duration, as_dollars, as_seconds
from runkeel.core.money import MIN_OUTPUT_TOKENS
from runkeel.definitions.callables import can_be_called_with, function_of
from runkeel.errors import DefinitionError
from runkeel.field_checks import MustBe, check_fields, whole_number

# Parameters that would change what is billed, stored or parsed behind runkeel's back.
_RESERVED_SETTINGS = frozenset(
    {"model", "messages", "input", "instructions", "prompt", "tools", "functions", "stream", "n"}
    | {"store", "background", "conversation", "previous_response_id", "web_search_options"}
    | {"max_tokens", "max_completion_tokens", "max_output_tokens", "max_tool_calls"}
)
# Hosted tools that cannot change anything, and tools that a provider leaves to its caller.
_HARMLESS = re.compile(r"web_search\w*|file_search|code_interpreter|image_generation")
_RUN_BY_CALLER = re.compile(r"function|custom|namespace|computer\w*|local_shell|apply_patch")
# Settings that runkeel adds to, and the type that each must have for that.
_MERGED_SETTINGS = {"reasoning": dict, "text": dict, "include": list}


class DefaultSeconds(int):
    """A number of seconds that a definition has only by default, and that may be extended."""


_DEFAULT_TIMEOUT = DefaultSeconds(120)


def fits_header(value: str) -> bool:
    """Return whether text can be a header's value, once the newline of a key file is stripped."""
    return value.isascii() and value.strip().isprintable()


def takes_context(function: Callable[..., Any]) -> bool:
    """Return whether a function for `headers` wants `ctx`, as one that needs an argument does."""
    return not can_be_called_with(function, arguments=0)


_HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.-]+$")]
_HeaderValue = Annotated[str, Predicate(fits_header)]

_Headers = Mapping[_HeaderName, _HeaderValue]

# What a function for `api_key` or `headers` must return.
KEY_VALUE = MustBe(
    "one line of ASCII",
    accepts=Annotated[_HeaderValue, StringConstraints(pattern=r"\S")],
)
HEADER_VALUES = MustBe("a mapping of names to one line of ASCII", accepts=_Headers)

_API_KEY = MustBe(
    f"{KEY_VALUE.wanted}, or a function with no arguments that returns that",
    accepts=_HeaderValue | function_of(arguments=0) | None,
)
_HEADERS = MustBe(
    f"{HEADER_VALUES.wanted}, or a function of ctx or of nothing that returns that",
    accepts=_Headers | function_of(arguments=0) | function_of(arguments=1),
)
_TRUE_OR_FALSE = MustBe("True or False")
_NUMBER = MustBe("a number", accepts=int | float | bool | None)
_MAPPING = MustBe("a mapping", accepts=Mapping)


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens. The cache's rates are those of input unless given."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None
    cache_write: Dollars | None = None

    def __post_init__(self) -> None:
        as_dollars("Price.input", self.input, may_be_zero=True)
        as_dollars("Price.output", self.output, may_be_zero=True)
        if self.cached_input is not None:
            as_dollars("Price.cached_input", self.cached_input, may_be_zero=True)
        if self.cache_write is not None:
            as_dollars("Price.cache_write", self.cache_write, may_be_zero=True)


@dataclass(frozen=True, eq=False)
class HostedTool:
    """A tool that the provider runs inside a model call, such as `web_search`.

    Args:
        type: The tool's type in the Responses API.
        settings: Its other fields there.
        may_act: Must be true for a tool that can change something. Such a tool asks no approval
            and is left out of dry runs, and a model call that may have used it is not retried.
        price_usd: The fee for one call. By default looked up by the model's name.
        tokens: The most input tokens that one call's result can add. Needed under a cap.
    """

    type: str
    _: KW_ONLY
    settings: Annotated[Mapping[str, Any], _MAPPING] = field(default_factory=dict, repr=False)
    may_act: bool = False
    price_usd: Dollars | None = None
    tokens: Annotated[int | None, whole_number(at_least=0, or_none=True)] = None

    def __post_init__(self) -> None:
        where = f"hosted tool {self.type!r}"
        if not isinstance(self.type, str) or not re.fullmatch(r"\w+", self.type, re.ASCII):
            raise DefinitionError(f"{where}: the type must be a name such as 'web_search'")
        if _RUN_BY_CALLER.fullmatch(self.type):
            raise DefinitionError(f"{where} is not run by the provider: write it as a @tool")
        check_fields(self, HostedTool, f"{where}: ")
        _refuse_reserved(where, self.settings, frozenset({"type"}))
        settings_text = _as_json_text(where, self.settings)
        harmless = _HARMLESS.fullmatch(self.type) and "network_policy" not in settings_text
        if not harmless and self.may_act is not True:
            raise DefinitionError(
                f"{where} can act with no approval from runkeel: allow that with may_act=True"
            )
        if self.settings.get("require_approval", "never") != "never":
            raise DefinitionError(f"{where}: for approvals, use the MCP toolkit instead")
        if self.price_usd is not None:
            as_dollars(f"{where}: price_usd", self.price_usd, may_be_zero=True)


@dataclass(frozen=True, eq=False)
class Model:
    """A model behind an OpenAI-compatible API. A setting is sent only if it is given.

    Args:
        api: Unless given, `responses` on OpenAI's own endpoint, for GPT-5.4 and later on
            Azure, or with hosted tools. Otherwise `chat`.
        base_url: By default `OPENAI_BASE_URL`, or OpenAI.
        api_key: By default `OPENAI_API_KEY`, but only at the default address. For a token that
            expires, give a function, which is called before each model call. It may be async.
        headers: Sent with every call. It may be such a function too, or a function of `ctx`, to
            tell a gateway the run and the tenant of each call.
        tenant_keys: Whether a tenant's own `api_key` is used for this model. By default it is only
            if the model has the default address and no `api_key`.
        price: By default looked up by the model's name.
        fallbacks: Tried in order when the model is down, retired or out of quota.
        reasoning: The reasoning effort, such as `low`.
        max_output_tokens: The cap on one reply. Under a budget one is chosen unless given.
        context_window: In tokens. History is compacted at three quarters of it.
        attachment_tokens: The most input tokens that one attachment can take. Needed under a cap.
        native_output: Whether the server is asked to enforce an agent's `output`. By default it is,
            unless the agent has tools and the model is not OpenAI's.
        hosted_tools: Tools that the provider runs.
        max_hosted_calls: The most calls to hosted tools in one step.
        timeout: The time limit for one call. If it is not given, the default is raised for a model
            that proves to need longer.
        retries: How often a step is tried again after a temporary failure.
        patience: How long a run waits for a provider that is down or keeps limiting its rate,
            without using its retries. It covers the fallbacks too.
        settings: Any other parameters of the request.
    """

    name: str
    _: KW_ONLY
    api: Annotated[Literal["chat", "responses"] | None, MustBe("'chat' or 'responses'")] = None
    base_url: str | None = field(default=None, repr=False)
    api_key: Annotated[str | Callable[[], str | Awaitable[str]] | None, _API_KEY] = field(
        default=None, repr=False
    )
    headers: Annotated[
        Mapping[str, str] | Callable[..., Mapping[str, str] | Awaitable[Mapping[str, str]]],
        _HEADERS,
    ] = field(default_factory=dict, repr=False)
    tenant_keys: Annotated[bool | None, _TRUE_OR_FALSE] = None
    price: Annotated[Price | None, MustBe("Price(input=..., output=...)")] = None
    fallbacks: Annotated[Sequence["Model | str"], MustBe("a list of names or Models")] = ()
    temperature: Annotated[float | None, _NUMBER] = None
    reasoning: Annotated[str | None, MustBe("an effort such as 'low'")] = None
    max_output_tokens: Annotated[int | None, whole_number(MIN_OUTPUT_TOKENS, or_none=True)] = None
    context_window: Annotated[int | None, whole_number(or_none=True)] = None
    attachment_tokens: Annotated[int | None, whole_number(or_none=True)] = None
    native_output: Annotated[bool | None, _TRUE_OR_FALSE] = None
    hosted_tools: Annotated[Sequence[HostedTool], MustBe("a list of HostedTool")] = ()
    max_hosted_calls: Annotated[int, whole_number()] = 4
    timeout: Duration = _DEFAULT_TIMEOUT
    retries: Annotated[int, whole_number(at_least=0)] = 4
    patience: Duration | None = None
    settings: Annotated[Mapping[str, Any], _MAPPING] = field(default_factory=dict)

    def __post_init__(self) -> None:
        where = f"model {self.name!r}"
        if not isinstance(self.name, str) or not self.name.strip():
            raise DefinitionError("a model needs a name")
        check_fields(self, Model, f"{where}: ")
        as_seconds(f"{where}: timeout", self.timeout)
        if self.patience is not None:
            as_seconds(f"{where}: patience", self.patience)
        if self.base_url is not None:
            origin_of(f"{where}: base_url", self.base_url)
        if self.hosted_tools and self.api == "chat":
            raise DefinitionError(f"{where}: hosted tools need api='responses'")
        self._check_settings(where)

    def _check_settings(self, where: str) -> None:
        _refuse_reserved(where, self.settings, _RESERVED_SETTINGS)
        _as_json_text(where, self.settings)
        _as_json_text(where, {"temperature": self.temperature})
        for name, kind in _MERGED_SETTINGS.items():
            if name in self.settings and not isinstance(self.settings[name], kind):
                raise DefinitionError(f"{where}: the setting {name!r} must be a {kind.__name__}")


def with_fallbacks(model: Model | str) -> list[Model]:
    """Return a model, then its fallbacks in the order in which they are tried."""
    if isinstance(model, str):
        return [Model(model)]
    models = [model]
    for fallback in model.fallbacks:
        models += with_fallbacks(fallback)
    return models


class Origin(NamedTuple):
    """The part of a URL that says who gets to see a request."""

    scheme: str
    host: str
    port: int


def origin_of(where: str, url: str) -> Origin:
    """Return a URL's origin, or raise `DefinitionError` without showing the URL."""
    if isinstance(url, str) and url.isprintable():
        with suppress(ValueError):
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname:
                default_port = 443 if parts.scheme == "https" else 80
                return Origin(parts.scheme, parts.hostname, parts.port or default_port)
    raise DefinitionError(f"{where} must be an http:// or https:// address")


def _refuse_reserved(where: str, settings: Mapping[str, Any], reserved: frozenset[str]) -> None:
    if taken := reserved & settings.keys():
        raise DefinitionError(f"{where}: runkeel sets {min(taken)!r} itself")


def _as_json_text(where: str, settings: Mapping[str, Any]) -> str:
    try:
        return dumps(dict(settings))
    except (TypeError, ValueError) as error:
        raise DefinitionError(f"{where}: settings must be JSON: {error}") from None
