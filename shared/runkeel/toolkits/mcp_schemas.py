"""Making a usable JSON Schema of whatever an MCP server gives as a tool's input schema.

A rule that is malformed, or that cannot be applied here, is left out, and the rest still hold. The
server checks its own arguments, so a looser schema loses only the early refusal. A schema with
nothing wrong comes back as it is, because approvals are tied to its hash.
"""

import json
import re
from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from runkeel.core.jsontext import Json

# The keywords that hold schemas: by name, or as one schema or a list of them.
_HOLD_NAMED = {"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"}
_HOLD_UNNAMED = (
    {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "propertyNames"}
    | {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"}
    | {"additionalProperties", "unevaluatedProperties"}
)
_JSON_TYPES = {"string", "integer", "number", "boolean", "array", "object", "null"}
_TYPES_BY_OTHER_NAMES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}


class UnusableTool(Exception):
    """A tool that the server lists cannot be called. The text says why."""


def usable_schema(given: Any) -> Json:
    """Return a valid schema of an object, or raise `UnusableTool`."""
    if isinstance(given, str):
        with suppress(ValueError):
            given = json.loads(given)
    schema = dict(given) if isinstance(given, dict) else {}
    for keyword in ("$schema", "$id"):  # These are read before the rest can be checked.
        if not isinstance(schema.get(keyword, ""), str):
            del schema[keyword]
    kind = _json_type(schema.get("type") or "object")
    if kind != "object" and not (isinstance(kind, list) and "object" in kind):
        raise UnusableTool("its input schema does not describe an object")
    try:
        return {"properties": {}, **_Mender(schema).mend(schema), "type": "object"}
    except RecursionError:
        raise UnusableTool("its input schema is nested too deeply") from None


class _Mender:
    """Copies the parts of one schema without the rules that cannot be applied."""

    def __init__(self, root: Json) -> None:
        draft = validator_for(root, default=Draft202012Validator)
        self._meta = draft(draft.META_SCHEMA)
        self._is_malformed = not self._meta.is_valid(root)
        self._resolver = Registry().resolver_with_root(DRAFT202012.create_resource(root))

    def mend(self, schema: Any) -> Any:
        if not isinstance(schema, dict):
            return schema if self._meta.is_valid(schema) else {}
        mended: Json = {}
        for keyword, given in schema.items():
            value = self._mend_value(keyword, given)
            if value != given and keyword in ("not", "if"):
                continue  # A looser condition would make the whole stricter.
            if value != given and keyword == "oneOf":
                keyword = "anyOf"  # Looser branches may overlap.
            if self._can_apply(keyword, value):
                mended[keyword] = value
        if isinstance(schema.get("pattern"), str) and "pattern" not in mended:
            rule = f"It must match the pattern {schema['pattern']}"
            mended["description"] = f"{mended.get('description', '')} {rule}".lstrip()
        if "patternProperties" in schema and "patternProperties" not in mended:
            mended["additionalProperties"] = True
        return mended

    def _mend_value(self, keyword: str, value: Any) -> Any:
        if keyword in _HOLD_NAMED and isinstance(value, dict):
            return {name: self.mend(schema) for name, schema in value.items()}
        if keyword in _HOLD_UNNAMED and isinstance(value, list):
            return [self.mend(schema) for schema in value]
        if keyword in _HOLD_UNNAMED and isinstance(value, dict):
            return self.mend(value)
        return _json_type(value) if keyword == "type" else value

    def _can_apply(self, keyword: str, value: Any) -> bool:
        if self._is_malformed and not self._meta.is_valid({keyword: value}):
            return False
        if keyword == "pattern":
            return _compiles(value)
        if keyword == "patternProperties":
            return all(map(_compiles, value))
        if keyword == "$ref":
            return self._leads_to_a_schema(value)
        return True

    def _leads_to_a_schema(self, reference: str) -> bool:
        # The registry is empty, so a reference to another document is never fetched.
        try:
            return isinstance(self._resolver.lookup(reference).contents, dict | bool)
        except (Unresolvable, AttributeError, TypeError, ValueError):
            return False


def _json_type(kind: Any) -> Any:
    """Return JSON Schema's name for a type that is spelt another way, such as `STRING` or `int`."""
    if isinstance(kind, list):
        return [_json_type(each) for each in kind]
    if isinstance(kind, str) and kind.lower() in _JSON_TYPES:
        return kind.lower()
    return _TYPES_BY_OTHER_NAMES.get(str(kind).lower(), kind)


def _compiles(pattern: str) -> bool:
    """Return whether Python reads a pattern. JSON Schema's are JavaScript's, which has more."""
    try:
        re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return True
