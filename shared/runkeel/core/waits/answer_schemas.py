"""The JSON Schema that a question gives for its answer. A model wrote it, so it is untrusted.

jsonschema is slow to import and most runs ask nothing, so it is imported on first use.
"""

import itertools
from typing import Any
from urllib.parse import unquote

from runkeel.core.jsontext import MAX_DEPTH, Json, dumps, unescape_pointer

MAX_SCHEMA_BYTES = 8192
# References that each name another twice would make a small schema take for ever to check.
MAX_PARTS = 10_000
MAX_EXPANDED_BYTES = 8 * MAX_SCHEMA_BYTES
# Any reference that is left can be fetched, and a pattern can take exponential time to match.
_UNSAFE_KEYWORDS = ("$ref", "$dynamicRef", "pattern", "patternProperties")
_KEYWORDS_OF_VALUES = ("const", "default", "enum", "examples")
_KEYWORDS_OF_DEFINITIONS = ("$defs", "definitions")


def schema_problem(schema: Json) -> str | None:
    """Return why a schema cannot be used for a question, if it cannot."""
    from jsonschema import Draft202012Validator, SchemaError

    if len(dumps(schema)) > MAX_SCHEMA_BYTES:
        return f"it is over {MAX_SCHEMA_BYTES} bytes"
    try:
        schema = without_references(schema)
    except ValueError as error:
        return str(error)
    if len(dumps(schema)) > MAX_EXPANDED_BYTES:
        return f"with its references replaced it is over {MAX_EXPANDED_BYTES} bytes"
    if keyword := _find_unsafe_keyword(schema):
        return f"leave out {keyword}"
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        return error.message[:300]
    return None


def answer_problem(schema: Json, answer: Any) -> str | None:
    """Return the first way in which an answer does not match the schema, if there is one."""
    return value_problem(without_references(schema), answer)


def value_problem(schema: Json | bool, answer: Any) -> str | None:
    """Do the same for a schema whose references have been replaced, or for a part of one."""
    from jsonschema import Draft202012Validator
    from referencing import Registry

    for error in Draft202012Validator(schema, registry=Registry()).iter_errors(answer):
        return f"answer{error.json_path[1:200]}: {error.message[-300:]}"
    return None


def without_references(schema: Json) -> Json:
    """Return a schema in which each reference to one of its own parts is replaced by that part.

    Raises `ValueError` for a reference that leads nowhere, or that loops.
    """
    parts_copied = itertools.count()

    def copy(part: Any, depth: int, *, keys_are_names: bool = False) -> Any:
        if depth > MAX_DEPTH or next(parts_copied) > MAX_PARTS:
            raise ValueError("its references loop, or make it too large: leave out $ref")
        if isinstance(part, list):
            return [copy(item, depth + 1) for item in part]
        if not isinstance(part, dict):
            return part
        if keys_are_names:
            return {name: copy(item, depth + 1) for name, item in part.items()}
        return {
            key: item
            if key in _KEYWORDS_OF_VALUES
            else copy(item, depth + 1, keys_are_names=key == "properties")
            for key, item in _with_target(part, schema).items()
            if key not in _KEYWORDS_OF_DEFINITIONS
        }

    copied: Json = copy(schema, depth=0)
    return copied


def _with_target(part: Json, schema: Json) -> Json:
    """Return a part of a schema with what its `$ref` names as one more rule of its `allOf`."""
    reference, rules = part.get("$ref"), part.get("allOf", [])
    if not (isinstance(reference, str) and reference.startswith("#") and isinstance(rules, list)):
        return part
    nowhere = ValueError(f"the $ref {reference[:200]} leads nowhere")
    start, *steps = unquote(reference).split("/")
    if start != "#":  # It names an anchor.
        raise nowhere
    target: Any = schema
    for step in steps:
        name = unescape_pointer(step)
        if not isinstance(target, dict) or name not in target:
            raise nowhere
        target = target[name]
    others = {key: item for key, item in part.items() if key != "$ref"}
    return others | {"allOf": [target, *rules]}


def _find_unsafe_keyword(value: Any, *, keys_are_names: bool = False) -> str | None:
    """Return the first keyword in a schema that is not safe to evaluate, if there is one.

    Under `properties` the keys are the names of fields, and a field may be called `pattern`.
    """
    if isinstance(value, list):
        return next(filter(None, map(_find_unsafe_keyword, value)), None)
    if isinstance(value, dict):
        for key, item in value.items():
            if key in _UNSAFE_KEYWORDS and not keys_are_names:
                return str(key)
            holds_names = key == "properties" and not keys_are_names
            if found := _find_unsafe_keyword(item, keys_are_names=holds_names):
                return found
    return None
