"""Which model an agent calls, where, and at what price."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from runkeel.core.jsontext import dumps
from runkeel.core.limits import Dollars, Duration, as_count, as_dollars, as_seconds
from runkeel.errors import DefinitionError

# Parameters that would change what is billed, stored or parsed behind runkeel's back.
_OURS = frozenset(
    ["model", "messages", "input", "tools", "stream", "store", "n", "background", "conversation", "previous_response_id", "max_tokens", "max_completion_tokens", "max_output_tokens"]
)


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens. Cached input costs the same as input unless given."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None or name != "cached_input":
                as_dollars(f"Price.{name}", value, may_be_zero=True)


@dataclass(frozen=True, eq=False)
class Model:
    """A model behind an OpenAI-compatible API. A setting is sent only if it is given.

    Args:
        api: `responses` on OpenAI's own endpoint and `chat` on any other, unless given.
        base_url: By default `OPENAI_BASE_URL`, or OpenAI.
        api_key: By default `OPENAI_API_KEY`.
        headers: Sent with every call.
        price: By default looked up by the model's name.
        fallbacks: Tried in order when the model is down or out of quota.
        max_output_tokens: The cap on one reply. Under a budget it is 4,096 unless given.
        context_window: In tokens. History is compacted at three quarters of it.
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
    price: Price | None = None
    fallbacks: Sequence["Model | str"] = ()
    temperature: float | None = None
    max_output_tokens: int | None = None
    context_window: int | None = None
    timeout: Duration = 120
    retries: int = 4
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        where = f"model {self.name!r}"
        if not isinstance(self.name, str) or not self.name.strip():
            raise DefinitionError("a model needs a name")
        if self.api not in (None, "chat", "responses"):
            raise DefinitionError(f"{where}: api must be 'chat' or 'responses'")
        if self.base_url is not None and not self.base_url.startswith(("http://", "https://")):
            raise DefinitionError(f"{where}: base_url must start with http:// or https://")
        if not isinstance(self.price, Price | None):
            raise DefinitionError(f"{where}: price must be Price(input=..., output=...)")
        if isinstance(self.fallbacks, str | Model):
            raise DefinitionError(f"{where}: fallbacks must be a list")
        as_seconds(f"{where}: timeout", self.timeout)
        as_count(f"{where}: retries", self.retries, 0)
        for name in ("max_output_tokens", "context_window"):
            if getattr(self, name) is not None:
                as_count(f"{where}: {name}", getattr(self, name))
        if taken := _OURS & self.settings.keys():
            raise DefinitionError(f"{where}: runkeel sets {min(taken)!r} itself")
        try:
            dumps([dict(self.settings), self.temperature])
        except (TypeError, ValueError) as error:
            raise DefinitionError(f"{where}: settings must be JSON: {error}") from None


def chain(model: Model | str) -> list[Model]:
    """A model, then its fallbacks in the order in which they are tried."""
    if isinstance(model, str):
        return [Model(model)]
    return [model, *(each for fallback in model.fallbacks for each in chain(fallback))]
