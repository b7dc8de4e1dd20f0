"""What the two OpenAI APIs have in common: a prompt goes out, and a reply comes back."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from runkeel.core.jsontext import Json, parse
from runkeel.core.transcript import Message
from runkeel.definitions.tool import Tool

_text = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


@dataclass(frozen=True, slots=True)
class Prompt:
    instructions: str
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()
    output_schema: Json | None = None
    reminder: str = ""
    dry_run: bool = False


@dataclass(slots=True)
class Tokens:
    input: int
    output: int
    cached: int = 0
    cache_write: int = 0


@dataclass(slots=True)
class Reply:
    text: str = ""
    calls: list[tuple[str, str, str]] = field(default_factory=list)  # id, tool, arguments
    ending: Literal["stop", "length", "refusal"] = "stop"
    extra: Json | None = None
    tokens: Tokens | None = None


class Fault(Exception):
    """A call that gave no usable reply. `billed` says whether it may have cost money."""

    def __init__(
        self,
        reason: str,
        message: str,
        *,
        billed: bool = False,
        retry_after: float | None = None,
        tokens: Tokens | None = None,
    ) -> None:
        super().__init__(message)
        self.reason, self.message, self.billed = reason, message, billed
        self.retry_after, self.tokens = retry_after, tokens


class Api(Protocol):
    path: str
    list_field: str
    cap_field: str

    def parameters(self, prompt: Prompt) -> Json:
        """The request, but for its list of messages and its output cap."""

    def preamble(self, prompt: Prompt) -> list[Json]:
        """What comes before the transcript in the list of messages."""

    def items(self, message: Message) -> list[Json]: ...

    def read(self, body: Json) -> Reply:
        """The reply in a 200 response, or `Fault`."""


def encode(value: Any) -> bytes:
    # Servers refuse lone surrogates, escaped or not.
    return _text(value).encode("utf-8", "replace")


def sendable_arguments(text: str) -> str:
    """Servers parse the arguments in the history, so broken ones go back as an empty object."""
    try:
        return text if isinstance(parse(text), dict) else "{}"
    except ValueError:
        return "{}"


def count(value: Any) -> int | None:
    """A token count, if the server gave a believable one."""
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 10**9:
        return int(value)
    return None
