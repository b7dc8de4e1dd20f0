"""Putting the events of a Responses stream together. Its last event holds the whole reply."""

from runkeel.core.jsontext import Json
from runkeel.models.replies import read_text

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
# These say only that the request has arrived. Gateways repeat them to keep a connection open.
_BEFORE_OUTPUT = ("response.created", "response.queued", "response.in_progress")


class ResponsesAssembler:
    """The `Assembler` for Responses."""

    def __init__(self) -> None:
        self.has_ended = False
        self._body: Json | None = None
        self._items: list[Json] = []
        self._is_commentary = False
        self._has_text = False
        self._before_text = ""

    def add(self, chunk: Json) -> str | None:
        kind = chunk.get("type") or ""
        if kind == "response.output_text.delta":
            return self._text_in(chunk)
        if kind == "response.output_item.added":
            self._begin_item(chunk["item"])
        elif kind == "response.output_item.done":
            self._items.append(chunk["item"])
        elif kind in _LAST_EVENTS:
            response = chunk["response"]
            # Some gateways leave out here the items that they have already sent.
            return self._end(response | {"output": response.get("output") or self._items})
        elif kind == "error" or chunk.get("error"):
            return self._end({"error": chunk.get("error") or chunk})
        return "" if kind.startswith("response.") and kind not in _BEFORE_OUTPUT else None

    def body(self) -> Json | None:
        return self._body

    def _begin_item(self, item: Json) -> None:
        # Whether commentary is part of the reply's text is known only at the end.
        self._is_commentary = item.get("phase") == "commentary"
        if item.get("type") == "message" and self._has_text:
            self._before_text = "\n\n"  # As `ResponsesApi` joins messages.

    def _text_in(self, chunk: Json) -> str:
        if self._is_commentary:
            return ""
        text = self._before_text + read_text(chunk["delta"])
        self._has_text = True
        self._before_text = ""
        return text

    def _end(self, body: Json) -> str | None:
        self.has_ended = True
        self._body = body
        return None
