"""A tool's schema and an output's schema, in the form that one model's server takes.

Strict mode knows only a part of JSON Schema. Leaving the rest out is safe, because runkeel
validates each call and each answer against the whole schema.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from runkeel.core.jsontext import Json
from runkeel.definitions.tool import Tool
from runkeel.models.providers.needs import STRICT_MODE_LIMITS, Needs
from runkeel.models.schema_cleaning import described, portable_schema
from runkeel.models.schema_subset import subset_schema

# Keywords that strict mode takes as they are.
_SUPPORTED = frozenset(
    {"type", "title", "description", "enum", "const", "minLength", "maxLength", "minItems"}
    | {"maxItems", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
)
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


class _NotStrict(Exception):
    """Raised where strict mode would forbid answers that the schema allows, as for an open dict."""


def describe_tool(tool: Tool, needs: Needs) -> Json:
    """Return what both APIs say of a function."""
    schema = _without_refused_names(_for_server(tool.schema, needs), needs)
    description = tool.description if tool.description.strip() else tool.name  # Bedrock wants one.
    return {"name": tool.name, "description": description, "parameters": schema}


def output_format(schema: Json, needs: Needs) -> Json:
    """Return the request's output format, which is strict if the schema allows it."""
    schema = _for_server(schema, needs)
    if not needs.schema_subset:
        with suppress(_NotStrict):
            return {"name": "answer", "schema": _within_limits(_strict(schema)), "strict": True}
    return {"name": "answer", "schema": schema, "strict": False}


def _for_server(schema: Json, needs: Needs) -> Json:
    portable = portable_schema(schema, anchored_patterns=needs.anchored_patterns)
    return subset_schema(portable) if needs.schema_subset else portable


def _without_refused_names(schema: Json, needs: Needs) -> Json:
    """Return a tool's schema with only its description telling of names that would be refused."""
    refused = {
        name: each
        for name, each in schema["properties"].items()
        if not re.fullmatch(needs.parameter_name, name, re.ASCII)
    }
    if not refused:
        return schema
    required = schema.get("required", [])
    kept = schema | {
        "properties": {
            name: each for name, each in schema["properties"].items() if name not in refused
        },
        "required": [name for name in required if name not in refused],
    }
    kept.pop("additionalProperties", None)
    told = {"properties": refused, "required": [name for name in required if name in refused]}
    return described(kept, told)


def _within_limits(strict: Json) -> Json:
    """Return a strict schema, or raise `_NotStrict` if it is too large for strict mode."""
    parts = list(_parts(strict, depth=1))
    sizes = {
        "depth": max(depth for _, depth in parts),
        "properties": sum(len(part.get("properties", ())) for part, _ in parts),
        "enum": sum(len(part.get("enum", ())) for part, _ in parts),
    }
    if any(sizes[name] > most for name, most in STRICT_MODE_LIMITS.items()):
        raise _NotStrict
    return strict


def _parts(strict: Json, depth: int) -> Iterator[tuple[Json, int]]:
    """Yield each part of a strict schema, with how deeply it is nested."""
    yield strict, depth
    for beside in (*strict.get("anyOf", ()), *strict.get("$defs", {}).values()):
        yield from _parts(beside, depth)
    items = [strict["items"]] if "items" in strict else []
    for inside in (*items, *strict.get("properties", {}).values()):
        yield from _parts(inside, depth + 1)


def _strict(schema: object) -> Json:
    """Return a schema as strict mode spells it, or raise `_NotStrict`."""
    if not isinstance(schema, dict) or schema.keys() & {"allOf", "prefixItems"}:
        raise _NotStrict
    strict = {name: value for name, value in schema.items() if name in _SUPPORTED}
    if "$ref" in schema:
        reference = {"$ref": schema["$ref"]}  # No keyword may stand beside a reference.
        return strict | {"anyOf": [reference]} if strict else reference
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        strict["anyOf"] = [_strict(choice) for choice in choices]
    elif not isinstance(schema.get("type"), str):
        raise _NotStrict
    if schema.get("format") in _FORMATS:
        strict["format"] = schema["format"]
    if "pattern" in schema and "(?" not in schema["pattern"]:
        strict["pattern"] = schema["pattern"]
    if schema.get("type") == "array":
        strict["items"] = _strict(schema.get("items"))
    if schema.get("type") == "object":
        if "properties" not in schema or schema.get("additionalProperties", False) is not False:
            raise _NotStrict
        strict["properties"] = {name: _strict(each) for name, each in schema["properties"].items()}
        strict |= {"required": list(schema["properties"]), "additionalProperties": False}
    if "$defs" in schema:
        strict["$defs"] = {name: _strict(each) for name, each in schema["$defs"].items()}
    return strict
