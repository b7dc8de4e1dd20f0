"""The types and helpers that both OpenAI APIs share: a prompt goes out, and a reply comes back."""

import json
import mimetypes
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from pydantic_core import PydanticSerializationError, to_json

from runkeel.core.jsontext import Json, parse
from runkeel.core.request import InputAttachment
from runkeel.core.transcript import HistoryObjection, Message
from runkeel.definitions.model import HostedTool, Model
from runkeel.definitions.tool import Tool

MAX_REPLY_BYTES = 16 * 1024 * 1024

_compact_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


@dataclass(frozen=True, slots=True)
class Prompt:
    """All that a model is shown in one step, in a form that belongs to neither API."""

    instructions: str
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()
    output_schema: Json | None = None
    reminder: str = ""  # A last message, written anew for each step.
    hosted: Sequence[HostedTool] = ()
    service_tier: str | None = None  # Takes the place of the one in the model's settings.
    # The start of `instructions`, if it was written for this run and so is the run's content.
    own_instructions: str = ""

    def mentions(self, text: str) -> bool:
        """Return whether the instructions, a user or a tool has said something."""
        said = (message.text for message in self.messages if message.role != "assistant")
        return text in self.instructions or any(text in each for each in said)


@dataclass(slots=True)
class TokenCounts:
    """The tokens that a server says one model call used. `input` includes those of the cache."""

    input: int
    output: int
    cached: int = 0
    cache_write: int = 0


class ReplyCall(NamedTuple):
    """A tool call as the model asked for it."""

    wire_id: str  # The server's name for it, which may be empty or used before.
    tool: str
    arguments: str  # Meant to be JSON, but not yet parsed.


@dataclass(slots=True)
class Reply:
    """What a model answered, in a form that belongs to neither API."""

    text: str = ""
    calls: list[ReplyCall] = field(default_factory=list)
    ending: Literal["stop", "length", "refusal"] = "stop"
    extra: Json | None = None  # What the model wants back with this reply, such as its reasoning.
    tokens: TokenCounts | None = None
    hosted: dict[str, int] = field(default_factory=dict)  # Billed calls, by hosted tool.
    bill: int | None = None  # What the server says that the call cost, in nano-dollars.
    service_tier: str | None = None  # The tier at which the server says that it was served.


class ModelError(Exception):
    """A model call that gave no usable reply.

    Args:
        reason: The kind of failure, which is journalled and decides whether to try again.
        billed: Whether the call may have cost money.
        retry_after: The seconds that the server asked us to wait.
        reply: As much as could be read, for the bill.
    """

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
        self.reason = reason
        self.message = message
        self.billed = billed
        self.retry_after = retry_after
        self.reply = reply or Reply()
        self.objection: HistoryObjection | None = None  # What it refused of earlier messages.


class Api(Protocol):
    """How one of the two APIs spells a request and a reply."""

    path: str
    list_field: str  # The request's field that holds the list of messages.
    cap_field: str  # And the one that holds the output cap.

    def parameters(self, prompt: Prompt) -> Json:
        """Return the request without its list of messages and its output cap."""

    def preamble(self, prompt: Prompt) -> list[Json]:
        """Return what comes before the transcript in the list of messages."""

    def items(self, message: Message, extra: Json) -> list[Json]:
        """Return a message as items of the list. `extra` is empty unless this model wrote it."""

    def read_usage(self, body: Json) -> Reply:
        """Return a reply that holds only what a 200 response says was used."""

    def read_content(self, body: Json, reply: Reply, prompt: Prompt, cap: int | None) -> None:
        """Fill in the rest of the reply, or raise `ModelError`."""


def bad_reply(problem: str) -> ModelError:
    """Return the error for a reply that arrived, and so was paid for, but cannot be used."""
    return ModelError("bad_reply", problem, billed=True)


def reply_too_large() -> ModelError:
    return bad_reply(f"the reply is over {MAX_REPLY_BYTES >> 20} MiB")


def encode(value: Any) -> bytes:
    """Return compact JSON. Lone surrogates become `?`: servers refuse them, escaped or not."""
    try:
        return to_json(value)
    except PydanticSerializationError:  # The standard library is slower, but accepts surrogates.
        return _compact_json(value).encode("utf-8", "replace")


def as_json_string_content(text: str) -> bytes:
    """Return text as it stands between the quotes of a JSON string."""
    return encode(text)[1:-1]


def common_parameters(model: Model, prompt: Prompt) -> Json:
    """Return the parameters that both APIs spell alike."""
    body: Json = {"model": model.name, **model.settings}
    if model.temperature is not None:
        body["temperature"] = model.temperature
    if prompt.service_tier:
        body["service_tier"] = prompt.service_tier
    if not prompt.tools and not prompt.hosted:
        # These are refused in a request with no tools, such as one for a summary.
        body.pop("tool_choice", None)
        body.pop("parallel_tool_calls", None)
    return body


def inline_file(attachment: InputAttachment) -> Json:
    """Return a file in a `data:` URL with a name, since providers go by its extension."""
    header = attachment.url[len("data:") : 200].partition(",")[0]
    media_type = header.partition(";")[0]
    name = attachment.filename or f"file{mimetypes.guess_extension(media_type) or ''}"
    return {"filename": name, "file_data": attachment.url}


def sendable_arguments(text: str) -> str:
    """Return a past call's arguments, or `{}` if they are broken, since servers parse them."""
    try:
        return text if isinstance(parse(text), dict) else "{}"
    except ValueError:
        return "{}"
