"""Where each argument of an endpoint goes. A value fills its own place and can reach no other."""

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
    method: str
    target: str
    body: bytes | None


class Route:
    """It also stands in for the tool's `Arguments`, so nobody is asked to approve a bad path."""

    def __init__(
        self, declared: Tool, method: str, path: str, query: Sequence[str], body: str | None
    ) -> None:
        where, names = f"tool {declared.name!r}", declared.schema["properties"]
        self._arguments, self._method, self._path = declared.arguments, method.upper(), path
        if self._method not in _HAS_BODY:
            raise DefinitionError(f"{where}: the method must be one of {', '.join(_HAS_BODY)}")
        if not path.startswith("/") or re.search(r"[\s?#{}]", _PLACE.sub("", path)):
            raise DefinitionError(f"{where}: the path must look like /orders/{{order_id}}")
        if isinstance(query, str):
            raise DefinitionError(f"{where}: query must be a list of names")
        placed = [*_PLACE.findall(path), *query, *([body] if body else [])]
        if unknown := [name for name in placed if name not in names]:
            raise DefinitionError(f"{where} has no parameter {unknown[0]!r}")
        rest = [name for name in names if name not in placed]
        in_object = _HAS_BODY[self._method] and not body
        self._body, self._members = body, rest if in_object else []
        self._query = [*query, *([] if in_object else rest)]

    def parse(self, given: Json) -> Json:
        args = self._arguments.parse(given)
        self.fill(args)
        return args

    def complete(self, given: Json) -> Json:
        self.parse(given)
        return self._arguments.complete(given)

    def fill(self, args: Json) -> Request:
        values = to_jsonable_python(args)
        target = _PLACE.sub(lambda place: _segment(place[1], values[place[1]]), self._path)
        pairs = [
            (name, as_text(item))
            for name in self._query
            for item in (values[name] if isinstance(values[name], list) else [values[name]])
            if item is not None
        ]
        target += f"?{urlencode(pairs)}" if pairs else ""
        if len(target) > MAX_TARGET_CHARS:
            raise ToolError(f"bad arguments: the URL would be over {MAX_TARGET_CHARS} characters")
        if self._body:
            return Request(self._method, target, to_json(values[self._body]))
        # Left out rather than null, which to a PATCH would mean "erase this".
        members = {name: values[name] for name in self._members if values[name] is not None}
        return Request(self._method, target, to_json(members) if self._members else None)


def _segment(name: str, value: Any) -> str:
    text = as_text(value) if isinstance(value, str | int | float) else ""
    if _LEAVES_ITS_PLACE.search(text) or not text.isprintable():
        raise ToolError(
            f"bad arguments: {name}: must be one name, not a path, with none of /\\%;?#"
        )
    return quote(text, safe="")
