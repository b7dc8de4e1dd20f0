"""Any JSON Schema, rewritten in a form that providers accept for a tool or an answer.

Tools of MCP servers and HTTP APIs bring schemas of every draft, and one that a provider refuses
fails each call that offers it. The copy that is sent may allow more than the original. That is
safe, because runkeel validates against the original. What is taken out is told to the model in the
description.
"""

import re
from typing import Any
from urllib.parse import unquote

from runkeel.core.jsontext import Json, as_text, unescape_pointer

_DEEPEST = 40
_DEEPEST_COMBINATION = 4  # At the root, where a combination may refer to itself.
_TYPES = ("string", "number", "integer", "boolean", "null", "object", "array")

# The keywords that hold schemas, by how they hold them.
_ONE_SCHEMA = ("items", "contains", "propertyNames", "not", "if", "then", "else")
_SCHEMA_OR_FLAG = ("additionalProperties", "unevaluatedProperties")
_LIST_OF_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SCHEMAS_BY_NAME = ("properties", "patternProperties", "dependentSchemas")
# The keywords that hold plain values, with the types that those must have.
_VALUES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(["title", "description", "format", "pattern", "contentEncoding"], (str,)),
    **dict.fromkeys(["minimum", "maximum", "multipleOf"], (int, float)),
    **dict.fromkeys(["exclusiveMinimum", "exclusiveMaximum"], (int, float)),
    **dict.fromkeys(["minLength", "maxLength", "minItems", "maxItems"], (int,)),
    **dict.fromkeys(["minProperties", "maxProperties"], (int,)),
    **dict.fromkeys(["uniqueItems", "deprecated", "readOnly", "writeOnly"], (bool,)),
    **dict.fromkeys(["enum", "examples", "required"], (list,)),
}
# These mean something only to a validator that can fetch, or hold schemas that are moved.
_LEFT_OUT = frozenset(
    {"$schema", "$id", "id", "$anchor", "$dynamicRef", "$dynamicAnchor", "$recursiveRef"}
    | {
        "$defs",
        "definitions",
        "additionalItems",
        "unevaluatedItems",
        "dependencies",
        "discriminator",
    }
)
_NOT_AT_ROOT = ("anyOf", "oneOf", "allOf", "enum", "const", "not", "items", "prefixItems")
# Look-arounds, Unicode classes, back-references and Python's own anchors.
_UNCOMMON_REGEX = re.compile(r"\(\?(?!:)|\\[pPkAZz1-9]")


def portable_schema(schema: Json, *, anchored_patterns: bool = True) -> Json:
    """Return a schema with a plain object at its root, `items` on each array and no stray part.

    Args:
        anchored_patterns: Whether the server refuses a pattern without `^` and `$`.
    """
    cleaner = _Cleaner(schema, anchored_patterns)
    root = cleaner.clean(schema)
    definitions = cleaner.definitions()
    root = _as_object(root, definitions, depth=0)
    return root | {"$defs": definitions} if definitions else root


def is_common_pattern(pattern: str, *, anchored: bool) -> bool:
    """Return whether a regular expression keeps to what providers' engines share."""
    if anchored and not (pattern.startswith("^") and pattern.endswith("$")):
        return False
    try:
        return not _UNCOMMON_REGEX.search(pattern) and re.compile(pattern) is not None
    except (re.error, OverflowError):
        return False


def described(schema: Json, left_out: Json) -> Json:
    """Return a schema whose description tells of the keywords that it has lost."""
    if not left_out:
        return schema
    told = f"{schema.get('description', '')} (Also: {as_text(left_out)})"
    return schema | {"description": told.strip()}


class _Cleaner:
    """Copies the parts of one schema, and gathers all that they refer to as its `$defs`."""

    def __init__(self, root: Json, anchored_patterns: bool) -> None:
        self._root = root
        self._anchored_patterns = anchored_patterns
        self._names: dict[str, str] = {}  # By reference.
        self._not_yet_cleaned: list[tuple[str, Any]] = []

    def definitions(self) -> Json:
        definitions = {}
        while self._not_yet_cleaned:
            name, target = self._not_yet_cleaned.pop()
            definitions[name] = self.clean(target)
        return dict(sorted(definitions.items()))

    def clean(self, schema: Any, depth: int = 0) -> Json:
        if not isinstance(schema, dict) or depth > _DEEPEST:
            return {}  # Ollama and llama.cpp refuse `true` in the place of a schema.
        cleaned = {}
        for given, value in schema.items():
            is_old_tuple = given == "items" and isinstance(value, list)
            keyword = "prefixItems" if is_old_tuple else given
            kept = self._clean_value(keyword, value, depth + 1)
            if kept is not None or keyword in ("default", "const"):
                cleaned[keyword] = kept

        kind = cleaned.get("type", ())
        if "array" in kind or "prefixItems" in cleaned:
            cleaned["items"] = cleaned.get("items") or _any_of(cleaned.get("prefixItems", []))
        pattern = cleaned.get("pattern")
        if pattern is not None and not is_common_pattern(pattern, anchored=self._anchored_patterns):
            del cleaned["pattern"]
            return described(cleaned, {"pattern": pattern})
        return cleaned

    def _clean_value(self, keyword: str, value: Any, depth: int) -> Any:
        """Return what to send for a keyword, or None to leave it out."""
        if keyword in _LEFT_OUT:
            return None
        if keyword == "$ref":
            return self._reference(value)
        if keyword == "type":
            return _known_types(value)
        if keyword in _SCHEMA_OR_FLAG and isinstance(value, bool):
            return value
        if keyword in _ONE_SCHEMA or keyword in _SCHEMA_OR_FLAG:
            return self.clean(value, depth) if isinstance(value, dict) else None
        if keyword in _LIST_OF_SCHEMAS:
            parts = value if isinstance(value, list) else []
            return [self.clean(each, depth) for each in parts if each is not False] or None
        if keyword in _SCHEMAS_BY_NAME:
            named = value.items() if isinstance(value, dict) else ()
            return {name: self.clean(each, depth) for name, each in named if each is not False}
        if keyword not in _VALUES:
            return value
        if type(value) not in _VALUES[keyword]:
            return None
        if keyword == "required":
            return list(dict.fromkeys(name for name in value if isinstance(name, str)))
        return None if keyword == "enum" and not value else value

    def _reference(self, reference: Any) -> str | None:
        """Return a reference into `$defs`, or None for one that leads nowhere in this schema."""
        target = _resolve(self._root, reference)
        if target is None:
            return None
        if reference not in self._names:
            name = re.sub(r"[^\w.-]", "_", reference.rpartition("/")[2], flags=re.ASCII)
            while name in self._names.values() or not name:
                name += "_"
            self._names[reference] = name
            self._not_yet_cleaned.append((name, target))
        return f"#/$defs/{self._names[reference]}"


def _resolve(root: Json, reference: Any) -> Json | None:
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    target: Any = root
    try:
        for step in unquote(reference).split("/")[1:]:
            name = unescape_pointer(step)
            target = target[int(name) if isinstance(target, list) else name]
    except (LookupError, TypeError, ValueError):
        return None
    return target if isinstance(target, dict) else None


def _known_types(stated: Any) -> Any:
    kinds = stated if isinstance(stated, list) else [stated]
    if not kinds or any(kind not in _TYPES for kind in kinds):
        return None
    return list(dict.fromkeys(kinds)) if isinstance(stated, list) else stated


def _any_of(choices: list[Json]) -> Json:
    different = [each for position, each in enumerate(choices) if each not in choices[:position]]
    if len(different) > 1:
        return {"anyOf": different}
    return different[0] if different else {}


def _as_object(schema: Json, definitions: Json, depth: int) -> Json:
    """Return a schema as one object, with the properties of all that it refers to or combines."""
    parts: list[Json] = list(schema.get("allOf", ()))
    if "$ref" in schema:
        parts.append(definitions[schema["$ref"].rpartition("/")[2]])
    choices = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
    merged = {name: value for name, value in schema.items() if name not in (*_NOT_AT_ROOT, "$ref")}
    merged |= {"type": "object", "properties": dict(schema.get("properties", {}))}
    if depth > _DEEPEST_COMBINATION or not (parts or choices):
        return merged

    parts = [_as_object(each, definitions, depth + 1) for each in parts]
    choices = [_as_object(each, definitions, depth + 1) for each in choices]
    if len(parts) == 1 and not choices and not merged["properties"]:
        return parts[0] | merged | _shared_fields(merged, parts, choices)
    for flag in _SCHEMA_OR_FLAG:  # They would now bind properties that they did not see.
        merged.pop(flag, None)
    alternatives = [each.get("required", []) for each in choices]
    merged |= _shared_fields(merged, parts, choices)
    return described(merged, {"requires one of": alternatives} if any(alternatives) else {})


def _shared_fields(own: Json, parts: list[Json], choices: list[Json]) -> Json:
    """Return the properties of an object that must match all `parts` and one of the `choices`."""
    properties = {}
    for name in dict.fromkeys(name for each in choices for name in each["properties"]):
        properties[name] = _any_of(
            [each["properties"][name] for each in choices if name in each["properties"]]
        )
    required = []
    for part in (*parts, own):
        properties |= part["properties"]
        required += part.get("required", [])
    if choices:
        first, *others = (each.get("required", []) for each in choices)
        required += [name for name in first if all(name in other for other in others)]
    return {"properties": properties, "required": list(dict.fromkeys(required))}
