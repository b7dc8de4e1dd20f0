"""Forms: all of a model request that does not come from a run, in a shape that can be stored.

A form holds the model's settings, the instructions and the tools' schemas as they were sent, and
the rules by which messages were written for that model. Every call with the same form shares one
stored copy. With a run's journal it gives the request's body again, without the agent's code.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from runkeel.core.jsontext import digest
from runkeel.core.transcript import Message
from runkeel.core.typed_json import to_json
from runkeel.definitions.model import Model
from runkeel.models.chat import ChatApi
from runkeel.models.history import HistoryWriter
from runkeel.models.providers.needs import STAND_IN_EXTRAS, Needs
from runkeel.models.responses import ResponsesApi
from runkeel.models.wire import Prompt, as_json_string_content

ApiName = Literal["chat", "responses"]

_ID_LENGTH = 20


@dataclass(frozen=True, kw_only=True)
class HistoryRules:
    """Those of a model's `Needs` that decide how the messages of a request are written."""

    call_id: str
    alternating_roles: bool
    text_beside_calls: bool
    calls_as_text: bool
    stand_in_extra: str | None  # A key of `STAND_IN_EXTRAS`.

    @classmethod
    def of(cls, needs: Needs, *, offers_tools: bool) -> "HistoryRules":
        names = {function: name for name, function in STAND_IN_EXTRAS.items()}
        return cls(
            call_id=needs.call_id,
            alternating_roles=needs.alternating_roles,
            text_beside_calls=needs.text_beside_calls,
            calls_as_text=needs.calls_need_tools and not offers_tools,
            stand_in_extra=names[needs.stand_in_extra] if needs.stand_in_extra else None,
        )

    def as_needs(self) -> Needs:
        """Return needs under which a prompt with no tools is written by these rules."""
        return Needs(
            call_id=self.call_id,
            alternating_roles=self.alternating_roles,
            text_beside_calls=self.text_beside_calls,
            calls_need_tools=self.calls_as_text,
            stand_in_extra=STAND_IN_EXTRAS.get(self.stand_in_extra or ""),
        )


@dataclass(frozen=True, kw_only=True)
class RequestForm:
    """One form. It is stored, so it only ever gains fields that have a default."""

    api: ApiName
    # The body up to its first message. A run's own instructions go between these pieces.
    head: list[str]
    hides_credentials: bool  # Whether `head` differs from what was sent, to keep a secret.
    author_id: str
    history: HistoryRules
    cap_field: str
    asks_for_stream_usage: bool

    @cached_property
    def id(self) -> str:
        return digest(to_json(self))[:_ID_LENGTH]

    def head_with(self, own_instructions: str) -> bytes:
        """Return the start of a body."""
        return as_json_string_content(own_instructions).join(piece.encode() for piece in self.head)

    def list_messages(self, messages: Sequence[Message], reminder: str, *, plainly: bool) -> bytes:
        """Return the middle of a body, as `Endpoint.request` wrote it."""
        needs = self.history.as_needs()
        api_type = ChatApi if self.api == "chat" else ResponsesApi
        # Only the head depends on the model's declaration.
        writer = HistoryWriter(api_type(Model("any"), needs), needs, self.author_id)
        return writer.write(Prompt("", messages, reminder=reminder), plainly=plainly).listed

    def ending(self, output_cap: int | None, *, is_streamed: bool) -> bytes:
        """Return what follows the messages. It is no part of the prompt, and so is not quoted."""
        end = b"]"
        if output_cap is not None:
            end += b',"%b":%d' % (self.cap_field.encode(), output_cap)
        if is_streamed:
            end += b',"stream":true'
        if is_streamed and self.asks_for_stream_usage:
            end += b',"stream_options":{"include_usage":true}'
        return end + b"}"


def checksum_of(listed_messages: bytes) -> int:
    """Return the number that shows whether messages were written again as they were sent."""
    return zlib.crc32(listed_messages)
