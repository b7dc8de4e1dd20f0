"""Which model an agent calls, where, and at what price."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from runkeel.core.jsontext import dumps
from runkeel.core.limits import Dollars, Duration, as_count, as_dollars, as_seconds
from runkeel.core.money import MIN_OUTPUT_TOKENS
from runkeel.errors import DefinitionError

# Parameters that would change what is billed, stored or parsed behind runkeel's back.
_OURS = frozenset(
    {"model", "messages", "input", "instructions", "prompt", "tools", "functions", "stream", "n"}
    | {"store", "background", "conversation", "previous_response_id", "web_search_options"}
    | {"max_tokens", "max_completion_tokens", "max_output_tokens", "max_tool_calls"}
)
_HARMLESS = re.compile(r"web_search\w*|file_search|code_interpreter|image_generation")
_RUN_BY_CALLER = re.compile(r"function|custom|namespace|computer\w*|local_shell|apply_patch")
_HEADER_NAME = re.compile(r"[\w.-]+", re.ASCII)


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens. The cache's rates are those of input unless given."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None
    cache_write: Dollars | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None or name in ("input", "output"):
                as_dollars(f"Price.{name}", value, may_be_zero=True)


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
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    may_act: bool = False
    price_usd: Dollars | None = None
    tokens: int | None = None

    def __post_init__(self) -> None:
        where = f"hosted tool {self.type!r}"
        if not isinstance(self.type, str) or not re.fullmatch(r"\w+", self.type, re.ASCII):
            raise DefinitionError(f"{where}: the type must be a name such as 'web_search'")
        if _RUN_BY_CALLER.fullmatch(self.type):
            raise DefinitionError(f"{where} is not run by the provider: write it as a @tool")
        settings = _as_json(where, self.settings, frozenset({"type"}))
        harmless = _HARMLESS.fullmatch(self.type) and "network_policy" not in settings
        if not harmless and self.may_act is not True:
            raise DefinitionError(
                f"{where} can act with no approval from runkeel: allow that with may_act=True"
            )
        if self.settings.get("require_approval", "never") != "never":
            raise DefinitionError(f"{where}: for approvals, use the MCP toolkit instead")
        if self.price_usd is not None:
            as_dollars(f"{where}: price_usd", self.price_usd, may_be_zero=True)
        if self.tokens is not None:
            as_count(f"{where}: tokens", self.tokens, 0)


@dataclass(frozen=True, eq=False)
class Model:
    """A model behind an OpenAI-compatible API. A setting is sent only if it is given.

    Args:
        api: Unless given, `responses` on OpenAI's own endpoint or with hosted tools, else `chat`.
        base_url: By default `OPENAI_BASE_URL`, or OpenAI.
        api_key: By default `OPENAI_API_KEY`, but only at the default address.
        headers: Sent with every call.
        tenant_keys: Whether a tenant's key is used instead. Unless given, only at the default
            address and for a model with no `api_key`.
        price: By default looked up by the model's name.
        fallbacks: Tried in order when the model is down or out of quota.
        reasoning: The reasoning effort, such as `low`.
        max_output_tokens: The cap on one reply. Under a budget it is 4,096 unless given.
        context_window: In tokens. History is compacted at three quarters of it.
        attachment_tokens: The most input tokens that one attachment can take. Needed under a cap.
        native_output: Whether the server is asked to enforce an agent's `output`. Unless given,
            it is, except beside tools on a model that is not OpenAI's.
        hosted_tools: Tools that the provider runs.
        max_hosted_calls: Calls to them in one step.
        timeout: For one call.
        retries: Further tries of one step after a passing fault.
        settings: Any other parameters of the request.
    """

    name: str
    _: KW_ONLY
    api: Literal["chat", "responses"] | None = None
    base_url: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    tenant_keys: bool | None = None
    price: Price | None = None
    fallbacks: Sequence["Model | str"] = ()
    temperature: float | None = None
    reasoning: str | None = None
    max_output_tokens: int | None = None
    context_window: int | None = None
    attachment_tokens: int | None = None
    native_output: bool | None = None
    hosted_tools: Sequence[HostedTool] = ()
    max_hosted_calls: int = 4
    timeout: Duration = 120
    retries: int = 4
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        where = f"model {self.name!r}"
        if not isinstance(self.name, str) or not self.name.strip():
            raise DefinitionError("a model needs a name")
        for name, valid, wanted in (
            ("api", self.api in (None, "chat", "responses"), "'chat' or 'responses'"),
            ("api_key", self.api_key is None or fits_header(self.api_key), "one line of ASCII"),
            ("headers", _are_headers(self.headers), "a mapping of names to one line of ASCII"),
            ("tenant_keys", isinstance(self.tenant_keys, bool | None), "True or False"),
            ("price", isinstance(self.price, Price | None), "Price(input=..., output=...)"),
            ("fallbacks", _is_list(self.fallbacks, Model | str), "a list of names or Models"),
            ("temperature", isinstance(self.temperature, int | float | None), "a number"),
            ("reasoning", isinstance(self.reasoning, str | None), "an effort such as 'low'"),
            ("native_output", isinstance(self.native_output, bool | None), "True or False"),
            ("hosted_tools", _is_list(self.hosted_tools, HostedTool), "a list of HostedTool"),
        ):
            if not valid:
                raise DefinitionError(f"{where}: {name} must be {wanted}")
        if self.base_url is not None:
            origin_of(f"{where}: base_url", self.base_url)
        if self.hosted_tools and self.api == "chat":
            raise DefinitionError(f"{where}: hosted tools need api='responses'")
        as_seconds(f"{where}: timeout", self.timeout)
        as_count(f"{where}: retries", self.retries, 0)
        as_count(f"{where}: max_hosted_calls", self.max_hosted_calls)
        for name in ("max_output_tokens", "context_window", "attachment_tokens"):
            if getattr(self, name) is not None:
                least = MIN_OUTPUT_TOKENS if name == "max_output_tokens" else 1
                as_count(f"{where}: {name}", getattr(self, name), least)
        _as_json(where, self.settings, _OURS)
        _as_json(where, {"temperature": self.temperature}, _OURS)
        for name, kind in (("reasoning", dict), ("text", dict), ("include", list)):
            if not isinstance(self.settings.get(name, kind()), kind):
                raise DefinitionError(f"{where}: the setting {name!r} must be a {kind.__name__}")


def chain(model: Model | str) -> list[Model]:
    """A model, then its fallbacks in the order in which they are tried."""
    if isinstance(model, str):
        return [Model(model)]
    return [model, *(each for fallback in model.fallbacks for each in chain(fallback))]


class Origin(NamedTuple):
    """The part of a URL that says who gets to see a request."""

    scheme: str
    host: str
    port: int


def origin_of(where: str, url: str) -> Origin:
    try:
        parts = urlsplit(url if isinstance(url, str) and url.isprintable() else "")
        if parts.scheme in ("http", "https") and parts.hostname:
            usual = 443 if parts.scheme == "https" else 80
            return Origin(parts.scheme, parts.hostname, parts.port or usual)
    except ValueError:
        pass
    raise DefinitionError(f"{where} must be an http:// or https:// address")


def fits_header(value: object) -> bool:
    # A secret read from a file ends in a newline, which is stripped before it is sent.
    return isinstance(value, str) and value.isascii() and value.strip().isprintable()


def _are_headers(headers: object) -> bool:
    return isinstance(headers, Mapping) and all(
        isinstance(name, str) and _HEADER_NAME.fullmatch(name) and fits_header(value)
        for name, value in headers.items()
    )


def _is_list(items: object, kind: Any) -> bool:
    return isinstance(items, list | tuple) and all(isinstance(item, kind) for item in items)


def _as_json(where: str, settings: Mapping[str, Any], ours: frozenset[str]) -> str:
    if not isinstance(settings, Mapping):
        raise DefinitionError(f"{where}: settings must be a mapping")
    if taken := ours & settings.keys():
        raise DefinitionError(f"{where}: runkeel sets {min(taken)!r} itself")
    try:
        return dumps(dict(settings))
    except (TypeError, ValueError) as error:
        raise DefinitionError(f"{where}: settings must be JSON: {error}") from None
