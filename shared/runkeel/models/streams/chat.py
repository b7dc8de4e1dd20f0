"""Putting the chunks of a Chat Completions stream together."""

from dataclasses import dataclass, field
from typing import Any

from runkeel.core.jsontext import Json
from runkeel.models.quotations import is_json
from runkeel.models.replies import as_object, other_fields, read_text, read_tokens
from runkeel.models.streams.fragments import joined, merge

# Fields of a delta that are no part of the message, or that are put together by other means.
_NOT_MERGED = ("role", "content", "tool_calls", "index", "channel", "token_id", "token_ids")
_ORDINARY_ENDINGS = (None, "stop", "tool_calls")


class ChatAssembler:
    """The `Assembler` for Chat Completions. We ask for one choice, so all count as that one."""

    def __init__(self) -> None:
        self.has_ended = False
        self._text: list[str] = []
        self._message: Json = {}
        self._calls = _Calls()
        self._ending: Any = None
        self._usage: Any = None
        self._ends_with_usage = False  # Which stands in for an ending that a server leaves out.
        self._service_tier: Any = None
        self._error: Json | None = None

    def add(self, chunk: Json) -> str | None:
        if chunk.get("error") or chunk.get("object") == "error":
            return self._end_with_error(chunk)
        text = None
        usage = chunk.get("usage") or as_object(chunk.get("x_groq")).get("usage")
        for choice in chunk.get("choices") or ():
            if choice.get("error"):
                return self._end_with_error(chunk | {"error": choice["error"]})
            if (piece := self._add_delta(choice.get("delta") or {})) is not None:
                text = (text or "") + piece
            if choice.get("finish_reason") and self._ending in _ORDINARY_ENDINGS:
                self._ending = choice["finish_reason"]
            usage = usage or choice.get("usage")  # Moonshot has it here.
        if text is not None:  # A count that more output follows is too low to go by.
            self._usage, self._ends_with_usage = usage, False
        elif read_tokens(usage):
            self._usage, self._ends_with_usage = usage, not chunk.get("choices")
        else:
            self._usage = self._usage or usage
        self._service_tier = chunk.get("service_tier") or self._service_tier
        return text

    def body(self) -> Json | None:
        if self._error or not (self._ending or self._ends_with_usage):
            return self._error
        message = self._message | {"content": "".join(self._text), "tool_calls": self._calls.all()}
        return {
            "choices": [{"message": message, "finish_reason": self._ending}],
            "usage": self._usage,
            "service_tier": self._service_tier,
        }

    def _add_delta(self, delta: Json) -> str | None:
        text = read_text(content := delta.get("content"))
        if text:
            self._text.append(text)
        has_more = False
        for name, value in delta.items():
            if value and name not in _NOT_MERGED:
                merge(self._message, {name: value})
                has_more = True
        for fragment in delta.get("tool_calls") or ():
            self._calls.add(fragment)
            has_more = True
        return text if content or has_more else None

    def _end_with_error(self, chunk: Json) -> str | None:
        self.has_ended = True
        self._error = chunk
        return None


@dataclass(slots=True)
class _Call:
    """A tool call, as far as it has come."""

    id: Any = None
    name: str = ""
    function: Json = field(default_factory=dict)  # Its arguments.
    other: Json = field(default_factory=dict)  # Such as a thought signature.

    @property
    def arguments(self) -> Any:
        return joined(self.function.get("arguments"))

    def can_go_on_with(self, name: str, arguments: Any) -> bool:
        """Return whether a fragment that names a tool may be more of this call."""
        continues_text = isinstance(arguments, str) and not arguments.startswith("{")
        if name == self.name and (arguments is None or continues_text):
            return True
        so_far = self.arguments
        return so_far is None or (isinstance(so_far, str) and not is_json(so_far))


class _Calls:
    """The tool calls of one reply.

    A fragment should name its call by `index`. But Gemini leaves that out, Ollama has given every
    call the index 0, and an `id` may be missing, empty or the same for all.
    """

    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._by_index: dict[Any, _Call] = {}
        self._by_id: dict[Any, _Call] = {}

    def add(self, fragment: Json) -> None:
        function = fragment.get("function") or {}
        index, wire_id = fragment.get("index"), fragment.get("id") or None
        name, arguments = function.get("name") or "", function.get("arguments")
        call = self._latest_with(index, wire_id, is_named=bool(name))
        if call is None or (name and call.name and wire_id and call.id not in (None, wire_id)):
            call = self._begin()
        elif name and not call.can_go_on_with(name, arguments):
            if (name, arguments) == (call.name, call.arguments):
                arguments = None  # The server repeats the whole call, which must not run twice.
            else:
                call = self._begin()
        call.id = call.id or wire_id
        call.name = name if name.startswith(call.name) else call.name + name
        merge(call.function, {"arguments": arguments})
        merge(call.other, other_fields(fragment, ("index", "id", "function")))
        self._by_index[index] = self._by_id[wire_id] = call

    def all(self) -> list[Json]:
        return [
            call.other | {"id": call.id, "function": call.function | {"name": call.name}}
            for call in self._calls
            if call.name or call.arguments
        ]

    def _latest_with(self, index: Any, wire_id: Any, *, is_named: bool) -> _Call | None:
        if index is not None and (index in self._by_index or is_named or wire_id):
            return self._by_index.get(index)
        if wire_id in self._by_id and wire_id is not None:
            return self._by_id[wire_id]
        return self._calls[-1] if self._calls else None

    def _begin(self) -> _Call:
        self._calls.append(_Call())
        return self._calls[-1]
