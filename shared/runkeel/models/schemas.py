"""An output schema as providers take it. Answers are validated here against the whole of it."""

from runkeel.core.jsontext import Json

_PLAIN = frozenset(
    {"type", "title", "description", "enum", "const", "minLength", "maxLength", "minItems"}
    | {"maxItems", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
)
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


class _NotStrict(Exception):
    """Strict mode would forbid answers that the schema allows, as it would an open dict."""


def output_format(schema: Json) -> Json:
    try:
        if "$ref" in schema:  # A recursive model.
            schema = schema["$defs"][schema["$ref"].rpartition("/")[2]] | {"$defs": schema["$defs"]}
        if schema.get("type") != "object":
            raise _NotStrict
        return {"name": "answer", "schema": _strict(schema), "strict": True}
    except _NotStrict:
        return {"name": "answer", "schema": schema, "strict": False}


def _strict(schema: object) -> Json:
    if not isinstance(schema, dict) or schema.keys() & {"allOf", "prefixItems"}:
        raise _NotStrict
    strict = {name: value for name, value in schema.items() if name in _PLAIN}
    if "$ref" in schema:
        reference = {"$ref": schema["$ref"]}  # Which may have nothing beside it.
        return strict | {"anyOf": [reference]} if strict else reference
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        strict["anyOf"] = [_strict(choice) for choice in choices]
    elif "type" not in schema:
        raise _NotStrict
    if schema.get("format") in _FORMATS:
        strict["format"] = schema["format"]
    if "(?" not in schema.get("pattern", "(?"):  # Providers refuse look-arounds.
        strict["pattern"] = schema["pattern"]
    if schema.get("type") == "array":
        strict["items"] = _strict(schema.get("items"))
    if schema.get("type") == "object":
        if "properties" not in schema or schema.get("additionalProperties", False) is not False:
            raise _NotStrict
        strict["properties"] = {name: _strict(x) for name, x in schema["properties"].items()}
        strict |= {"required": list(schema["properties"]), "additionalProperties": False}
    if "$defs" in schema:
        strict["$defs"] = {name: _strict(each) for name, each in schema["$defs"].items()}
    return strict
