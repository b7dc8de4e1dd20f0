"""A schema in the small part of JSON Schema that Gemini and the simplest grammars take.

Every part states one type, nothing is referred to, and only a few keywords remain. The others are
told to the model in the description.
"""

from typing import Any

from runkeel.core.jsontext import Json
from runkeel.models.schema_cleaning import described

# Writing references out can double a schema at each level, so it stops here.
_MOST_REFERENCES = 200
_DEEPEST = 30

_KEPT_BY_TYPE = {
    "string": ("minLength", "maxLength"),
    "number": ("minimum", "maximum"),
    "integer": ("minimum", "maximum"),
    "array": ("minItems", "maxItems"),
}
_TOLD = (
    *("enum", "default", "format", "pattern", "exclusiveMinimum", "exclusiveMaximum"),
    *("multipleOf", "uniqueItems"),
)
_TYPE_OF = {str: "string", bool: "boolean", int: "integer", float: "number", dict: "object"}
_ALL_TYPES = ["string", "number", "boolean", "object", "null", "array"]
# An array must state its items, so "anything" has to end somewhere.
_ANY_ITEM = {"anyOf": [{"type": kind} for kind in _ALL_TYPES if kind != "array"]}


def subset_schema(portable: Json) -> Json:
    """Return the subset's form of a schema that `portable_schema` has made."""
    return _Reducer(portable.get("$defs", {})).reduce(portable, (), depth=0)


class _Reducer:
    """Copies the parts of one schema, and writes out what they refer to."""

    def __init__(self, definitions: Json) -> None:
        self._definitions = definitions
        self._references_left = _MOST_REFERENCES

    def reduce(self, schema: Json, within: tuple[str, ...], depth: int) -> Json:
        """Return the subset's form of one part of the schema.

        `within` names the definitions that are being written out around this part.
        """
        if depth > _DEEPEST:
            return _ANY_ITEM
        if "$ref" in schema:
            return self._write_out(schema, within, depth)
        if "allOf" in schema:
            return self.reduce(_joined(schema), within, depth + 1)
        if "const" in schema:
            schema = _without(schema, "const") | {"enum": [schema["const"]]}

        if choices := schema.get("anyOf") or schema.get("oneOf"):
            # Nothing may stand beside `anyOf`, so each choice gets a copy of it.
            shared = _without(schema, "anyOf", "oneOf")
            reduced = [self.reduce(_joined(shared, each), within, depth + 1) for each in choices]
        else:
            reduced = [self._of_type(kind, schema, within, depth) for kind in _types_of(schema)]
        flat = [choice for each in reduced for choice in each.get("anyOf", [each])]
        return flat[0] if len(flat) == 1 else {"anyOf": flat}

    def _write_out(self, schema: Json, within: tuple[str, ...], depth: int) -> Json:
        name = schema["$ref"].rpartition("/")[2]
        target = self._definitions[name]
        self._references_left -= 1
        if name in within or self._references_left < 0:
            target = {"type": _types_of(target), "description": f"Another {name}."}
        return self.reduce(_joined(target, _without(schema, "$ref")), (*within, name), depth + 1)

    def _of_type(self, kind: str, schema: Json, within: tuple[str, ...], depth: int) -> Json:
        if kind == "null":
            return {"type": kind}
        kept = ("description", *_KEPT_BY_TYPE.get(kind, ()))
        reduced = {"type": kind} | {name: schema[name] for name in kept if name in schema}
        told = {name: schema[name] for name in _TOLD if name in schema}
        words = [each for each in told.get("enum", ()) if isinstance(each, str)]
        if kind == "string" and words and all(words):
            reduced["enum"] = words
            del told["enum"]
        if kind == "array":
            items = schema.get("items") if "prefixItems" not in schema else _tuple_items(schema)
            reduced["items"] = self.reduce(items, within, depth + 1) if items else _ANY_ITEM
        if kind == "object" and "properties" in schema:
            reduced["properties"] = {
                name: self.reduce(each, within, depth + 1)
                for name, each in schema["properties"].items()
            }
            required = schema.get("required", ())
            reduced["required"] = [name for name in required if name in schema["properties"]]
        return described(reduced, told)


def _types_of(schema: Json) -> list[str]:
    """Return the types that a schema states, or else those that its keywords imply."""
    if stated := schema.get("type"):
        return stated if isinstance(stated, list) else [stated]
    if "enum" in schema:
        return list(dict.fromkeys(map(_type_of_value, schema["enum"])))
    if "properties" in schema:
        return ["object"]
    return ["array"] if "items" in schema else _ALL_TYPES


def _type_of_value(value: Any) -> str:
    return "null" if value is None else _TYPE_OF.get(type(value), "array")


def _tuple_items(schema: Json) -> Json:
    return {"anyOf": [*schema["prefixItems"], schema["items"]]}


def _joined(schema: Json, *others: Json) -> Json:
    """Return one schema with the keywords of several, and of those in the first one's `allOf`."""
    joined: Json = {}
    for part in (*schema.get("allOf", ()), _without(schema, "allOf"), *others):
        earlier, joined = joined, joined | part
        if "properties" in earlier and "properties" in part:
            joined["properties"] = earlier["properties"] | part["properties"]
        if "required" in earlier and "required" in part:
            joined["required"] = list(dict.fromkeys(earlier["required"] + part["required"]))
    return joined


def _without(schema: Json, *keywords: str) -> Json:
    return {name: value for name, value in schema.items() if name not in keywords}
