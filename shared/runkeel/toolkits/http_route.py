"""Putting a call's arguments into an HTTP request's path, query and body.

The model writes the arguments, so a value fills its own place and can reach no other.
"""

import re
from collections.abc import Sequence
from dataclasses import is_dataclass
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from pydantic import BaseModel, RootModel
from pydantic_core import to_json, to_jsonable_python

from runkeel.core.jsontext import Json, as_text
from runkeel.definitions.arguments.showing import SECRETS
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
        self.aliases = declared.arguments.aliases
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

    def parse(self, given: Json, *, lenient: bool = False) -> Json:
        args = self._arguments.parse(given, lenient=lenient)
        self.fill(args)  # Only for its checks.
        return args

    def fill(self, args: Json) -> Request:
        """Return the request for a call, or raise `ToolError` if a value does not fit its place."""
        values = {
            self.aliases[name]: _to_send(value, to_jsonable_python(value))
            for name, value in args.items()
        }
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


def _to_send(value: Any, dumped: Any) -> Any:
    """Mend pydantic's dump of a value, in which a secret is a mask and an unset field is null."""
    if isinstance(value, RootModel):
        return _to_send(value.root, dumped)
    if isinstance(value, SECRETS):
        return to_jsonable_python(value.get_secret_value()) if dumped == str(value) else dumped
    if isinstance(value, list | tuple) and isinstance(dumped, list) and len(value) == len(dumped):
        return list(map(_to_send, value, dumped))
    if not isinstance(dumped, dict):
        return dumped
    members = value if isinstance(value, dict) else {}
    if isinstance(value, BaseModel):
        members = {}
        for name, field in type(value).model_fields.items():
            sent_as = field.serialization_alias or name
            members[sent_as] = getattr(value, name)
            if name not in value.model_fields_set and dumped.get(sent_as) is None:
                dumped.pop(sent_as, None)
    elif is_dataclass(value):
        members = {name: getattr(value, name, None) for name in dumped}
    return {name: _to_send(members.get(name), each) for name, each in dumped.items()}


def _path_segment(name: str, value: Any) -> str:
    text = as_text(value) if isinstance(value, str | int | float) else ""
    if _LEAVES_ITS_PLACE.search(text) or not text.isprintable():
        raise ToolError(
            f"bad arguments: {name}: must be one name, not a path, with none of /\\%;?#"
        )
    return quote(text, safe="")
