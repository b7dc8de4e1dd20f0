"""The JSON Schema that a question gives for its answer. A model wrote it, so it is untrusted.

jsonschema is slow to import and most runs ask nothing, so it is imported on first use.
"""

from typing import Any

from runkeel.core.jsontext import Json, dumps

MAX_SCHEMA_BYTES = 8192
# A reference can be fetched or can loop, and a pattern can take exponential time to match.
_UNSAFE_KEYWORDS = ("$ref", "$dynamicRef", "pattern", "patternProperties")


def schema_problem(schema: Json) -> str | None:
    """Return why a schema cannot be used for a question, if it cannot."""
    from jsonschema import Draft202012Validator, SchemaError

    if len(dumps(schema)) > MAX_SCHEMA_BYTES:
        return f"it is over {MAX_SCHEMA_BYTES} bytes"
    if keyword := _find_unsafe_keyword(schema):
        return f"leave out {keyword}"
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        return error.message[:300]
    return None


def answer_problem(schema: Json, answer: Any) -> str | None:
    """Return the first way in which an answer does not match the schema, if there is one."""
    from jsonschema import Draft202012Validator
    from referencing import Registry

    for error in Draft202012Validator(schema, registry=Registry()).iter_errors(answer):
        return f"answer{error.json_path[1:200]}: {error.message[-300:]}"
    return None


def _find_unsafe_keyword(value: Any, *, keys_are_names: bool = False) -> str | None:
    """Under `properties` the keys are the names of fields, and a field may be called `pattern`."""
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
