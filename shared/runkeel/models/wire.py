"""What the two OpenAI APIs have in common: a prompt goes out, and a reply comes back."""

import json
import mimetypes
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from runkeel.core.jsontext import Json, parse
from runkeel.core.transcript import Message
from runkeel.definitions.model import HostedTool, Model
from runkeel.definitions.tool import Tool

_text = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


@dataclass(frozen=True, slots=True)
class Prompt:
    instructions: str
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()
    output_schema: Json | None = None
    reminder: str = ""
    hosted: Sequence[HostedTool] = ()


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
    hosted: dict[str, int] = field(default_factory=dict)


class Fault(Exception):
    """A call that gave no usable reply. `billed` says whether it may have cost money."""

    def __init__(
        self,
        reason: str,
        message: str,
        *,
        billed: bool = False,
        retry_after: float | None = None,
        reply: Reply | None = None,
    ) -> None:
        super().__init__(message)
        self.reason, self.message = reason, message
        self.billed, self.retry_after = billed, retry_after
        self.reply = reply or Reply()  # As much as could be read, for the bill.


class Api(Protocol):
    path: str
    list_field: str

    def parameters(self, prompt: Prompt) -> Json:
        """The request, but for its list of messages and its output cap."""

    def preamble(self, prompt: Prompt) -> list[Json]:
        """What comes before the transcript in the list of messages."""

    def items(self, message: Message, extra: Json) -> list[Json]:
        """`extra` is what `read` kept of the message, if this model made it."""

    def spent(self, body: Json) -> Reply:
        """A reply that holds only what a 200 response says was used."""

    def read(self, body: Json, reply: Reply, cap: int | None) -> None:
        """Fill in the rest of the reply, or raise `Fault`."""


def bad_reply(problem: str) -> Fault:
    return Fault("bad_reply", problem, billed=True)


def encode(value: Any) -> bytes:
    # Servers refuse lone surrogates, escaped or not.
    return _text(value).encode("utf-8", "replace")


def configured(model: Model, prompt: Prompt) -> Json:
    """The parameters that both APIs spell alike."""
    body: Json = {"model": model.name, **model.settings}
    if model.temperature is not None:
        body["temperature"] = model.temperature
    if not prompt.tools and not prompt.hosted:
        # These are refused in a request with no tools, such as one for a summary.
        body.pop("tool_choice", None)
        body.pop("parallel_tool_calls", None)
    return body


def described(tool: Tool) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}


def inline_file(attachment: Json) -> Json:
    """Providers want a name for a file in a `data:` URL, and go by its extension."""
    kind = attachment["url"][5:200].partition(",")[0].partition(";")[0]
    name = attachment.get("filename") or f"file{mimetypes.guess_extension(kind) or ''}"
    return {"filename": name, "file_data": attachment["url"]}


def sendable_arguments(text: str) -> str:
    """Servers parse the arguments in the history, so broken ones go back as an empty object."""
    try:
        return text if isinstance(parse(text), dict) else "{}"
    except ValueError:
        return "{}"
