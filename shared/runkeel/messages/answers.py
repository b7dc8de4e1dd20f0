"""The schema that a question gives for its answer. A model wrote it, so it is untrusted."""

from typing import Any

from runkeel.core.jsontext import Json, dumps

MAX_SCHEMA_BYTES = 8192
# A reference can be fetched or can loop, and a pattern can take exponential time to match.
_UNSAFE = ("$ref", "$dynamicRef", "pattern", "patternProperties")


def schema_problem(schema: Json) -> str | None:
    from jsonschema import Draft202012Validator, SchemaError

    if len(dumps(schema)) > MAX_SCHEMA_BYTES:
        return f"it is over {MAX_SCHEMA_BYTES} bytes"
    if keyword := _unsafe(schema):
        return f"leave out {keyword}"
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        return error.message[:300]
    return None


def answer_problem(schema: Json, answer: Any) -> str | None:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    for error in Draft202012Validator(schema, registry=Registry()).iter_errors(answer):
        return f"answer{error.json_path[1:200]}: {error.message[-300:]}"
    return None


def _unsafe(value: Any, *, names: bool = False) -> str | None:
    if isinstance(value, list):
        return next(filter(None, map(_unsafe, value)), None)
    if isinstance(value, dict):
        for key, item in value.items():
            if key in _UNSAFE and not names:
                return str(key)
            if found := _unsafe(item, names=key == "properties" and not names):
                return found
    return None
