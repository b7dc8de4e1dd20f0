"""The types that a `ScriptedModel`'s script is given and may return."""

import asyncio
import json
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from runkeel.core.jsontext import Json
from runkeel.core.transcript import REMINDER
from runkeel.models.history import EMPTY, NO_REPLY

BYTES_PER_TOKEN = 4


class Call:
    """A tool call. Text in place of the keywords is sent as the arguments, valid or not."""

    def __init__(self, tool: str, text: str | None = None, /, **arguments: Any) -> None:
        self.tool = tool
        self.text = json.dumps(arguments) if text is None else text


@dataclass(frozen=True, kw_only=True)
class Reply:
    """A reply in full detail.

    Args:
        reasoning: Opaque text that the model expects to get back with this reply.
        hosted: The provider's own tools that it used, such as `web_search`. Responses only.
        input_tokens: By default a token for four bytes of the request. So is `output_tokens`.
        delay: Seconds before the reply is sent.
        status: With any but 200, the reply is an error.
        body: The whole response, as JSON or bytes, in place of a well-formed one.
        chunk_chars: The characters in each chunk. This and the rest apply only to a stream.
        pace: Seconds between two chunks of the text.
        pause_after: The stream falls silent once it has sent this many characters of the text.
        resume: An event that ends that silence when it is set. With None the silence never ends.
        cut_after: The connection breaks once it has sent this many characters of the text.
    """

    text: str = ""
    calls: Sequence[Call] = ()
    reasoning: str = ""
    hosted: Sequence[str] = ()
    input_tokens: int | None = None
    cached_tokens: int = 0
    output_tokens: int | None = None
    finish_reason: str | None = None
    delay: float = 0
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Any = None
    chunk_chars: int = BYTES_PER_TOKEN
    pace: float = 0
    pause_after: int | None = None
    resume: threading.Event | asyncio.Event | None = None
    cut_after: int | None = None


@dataclass
class Bill:
    """The tokens for which a provider would charge one call. A stream's grows as it is written."""

    input_tokens: int
    output_tokens: int = 0
    is_whole: bool = False  # Whether the reply was written to its end.

    def settle(self, reply: Reply) -> None:
        """Bill the whole of a reply."""
        self.output_tokens = reply.output_tokens or 0
        self.is_whole = True


@dataclass(frozen=True)
class Conversation:
    """One request to the model. On either API, `messages` are in the form of Chat Completions."""

    messages: list[Json]
    tools: list[str]
    body: Json
    headers: Mapping[str, str]

    @property
    def step(self) -> int:
        """How many replies the model has already given in this conversation."""
        replies = (message for message in self.messages if message["role"] == "assistant")
        return sum(reply.get("content") != NO_REPLY for reply in replies)

    @property
    def output_cap(self) -> int | None:
        """The most output tokens that the request allows, under whichever name."""
        names = ("max_output_tokens", "max_completion_tokens", "max_tokens")
        return next((self.body[name] for name in names if name in self.body), None)

    @property
    def instructions(self) -> str:
        return "\n".join(_text(message) for message in self.messages if message["role"] == "system")

    @property
    def input(self) -> str:
        """The latest message from the user."""
        return _text(self.messages[self._latest_input]) if self._latest_input >= 0 else ""

    @property
    def notes(self) -> str:
        """The summary of the state and the plan, if one was sent."""
        _, heading, notes = _whole_text(self.messages[-1]).partition(REMINDER)
        return heading + notes

    @property
    def results(self) -> list[str]:
        """The tools' results since `input`, oldest first."""
        later = self.messages[self._latest_input + 1 :]
        return [_text(message) for message in later if message["role"] == "tool"]

    @property
    def _latest_input(self) -> int:
        """The position of `input` in `messages`, or -1."""
        inputs = (
            position
            for position, message in enumerate(self.messages)
            if message["role"] == "user" and not _is_notes(message)
        )
        return max(inputs, default=-1)


Scripted = str | Json | BaseModel | Call | Sequence[Call] | Reply
Script = Sequence[Scripted] | Callable[[Conversation], Any]


def as_reply(given: Scripted) -> Reply:
    """Return any of the short forms that a script may give as a full `Reply`."""
    match given:
        case Reply():
            return given
        case str():
            return Reply(text=given)
        case dict():
            return Reply(text=json.dumps(given))
        case BaseModel():
            return Reply(text=given.model_dump_json(by_alias=True))
        case Call():
            return Reply(calls=[given])
    return Reply(calls=list(given))


def with_ids(reply: Reply, conversation: Conversation) -> list[tuple[str, Call]]:
    """Return a reply's calls, each after an id that no other call of the conversation has."""
    return [
        (f"call_{conversation.step}_{position}", call) for position, call in enumerate(reply.calls)
    ]


def _text(message: Json) -> str:
    """Return what a message says, without what runkeel adds to it for a strict server."""
    text = _whole_text(message).partition(f"\n\n{REMINDER}")[0]
    return "" if text == EMPTY else text


def _whole_text(message: Json) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content)


def _is_notes(message: Json) -> bool:
    return message["role"] == "user" and _text(message).startswith(REMINDER)
