"""Putting a call's arguments into an HTTP request's path, query and body.

The model writes the arguments, so a value fills its own place and can reach no other.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from pydantic_core import to_json, to_jsonable_python

from runkeel.core.jsontext import Json, as_text
from runkeel.definitions.context import ToolError
from runkeel.definitions.tool import Tool
from runkeel.errors import DefinitionError

MAX_TARGET_CHARS = 8000
_HAS_BODY = {"GET": False, "HEAD": False, "DELETE": False, "POST": True, "PUT": True, "PATCH": True}
_PLACE = re.compile(r"\{(\w+)\}")
# Escaping is not enough: servers and proxies decode a path, some twice, before they resolve it.
_LEAVES_ITS_PLACE = re.compile(r"[/\\%;?#]|^[.\s]*$")


class Request(NamedTuple):
    """The parts of an HTTP request that come from a call's arguments."""

    method: str
    target: str  # The path after the base URL, with its query.
    body: bytes | None


class Route:
    """An endpoint's method and path, and the place of each of its parameters.

    It is also the tool's `Arguments`, so that nobody is asked to approve a call with a bad path.
    """

    def __init__(
        self, declared: Tool, method: str, path: str, query: Sequence[str], body: str | None
    ) -> None:
        where = f"tool {declared.name!r}"
        self._arguments = declared.arguments
        self._method = method.upper()
        self._path = path
        if self._method not in _HAS_BODY:
            raise DefinitionError(f"{where}: the method must be one of {', '.join(_HAS_BODY)}")
        if not path.startswith("/") or re.search(r"[\s?#{}]", _PLACE.sub("", path)):
            raise DefinitionError(f"{where}: the path must look like /orders/{{order_id}}")
        if isinstance(query, str):
            raise DefinitionError(f"{where}: query must be a list of names")

        parameters = declared.schema["properties"]
        placed = [*_PLACE.findall(path), *query]
        if body:
            placed.append(body)
        for name in placed:
            if name not in parameters:
                raise DefinitionError(f"{where} has no parameter {name!r}")

        self._whole_body = body
        self._in_query = list(query)
        self._in_body: list[str] = []
        unplaced = [name for name in parameters if name not in placed]
        if _HAS_BODY[self._method] and not body:
            self._in_body = unplaced
        else:
            self._in_query += unplaced

    def parse(self, given: Json) -> Json:
        args = self._arguments.parse(given)
        self.fill(args)  # Only for its checks.
        return args

    def complete(self, given: Json) -> Json:
        self.parse(given)
        return self._arguments.complete(given)

    def fill(self, args: Json) -> Request:
        """Return the request for a call, or raise `ToolError` if a value does not fit its place."""
        values = to_jsonable_python(args)
        target = _PLACE.sub(lambda place: _path_segment(place[1], values[place[1]]), self._path)
        if query := self._query(values):
            target += f"?{query}"
        if len(target) > MAX_TARGET_CHARS:
            raise ToolError(f"bad arguments: the URL would be over {MAX_TARGET_CHARS} characters")
        return Request(self._method, target, self._body(values))

    def _query(self, values: Json) -> str:
        pairs = []
        for name in self._in_query:
            items = values[name] if isinstance(values[name], list) else [values[name]]
            pairs += [(name, as_text(item)) for item in items if item is not None]
        return urlencode(pairs)

    def _body(self, values: Json) -> bytes | None:
        if self._whole_body:
            return to_json(values[self._whole_body])
        if not self._in_body:
            return None
        # None is left out and not sent as null, which to a PATCH would mean "erase this".
        return to_json({name: values[name] for name in self._in_body if values[name] is not None})


def _path_segment(name: str, value: Any) -> str:
    text = as_text(value) if isinstance(value, str | int | float) else ""
    if _LEAVES_ITS_PLACE.search(text) or not text.isprintable():
        raise ToolError(
            f"bad arguments: {name}: must be one name, not a path, with none of /\\%;?#"
        )
    return quote(text, safe="")
