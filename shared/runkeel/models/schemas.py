"""An output schema in the form that providers take.

Their strict mode knows only a part of JSON Schema. Leaving the rest out is safe, because runkeel
validates each answer against the whole schema.
"""

from runkeel.core.jsontext import Json

# Keywords that strict mode takes as they are.
_SUPPORTED = frozenset(
    {"type", "title", "description", "enum", "const", "minLength", "maxLength", "minItems"}
    | {"maxItems", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
)
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


class _NotStrict(Exception):
    """Raised where strict mode would forbid answers that the schema allows, as for an open dict."""


def output_format(schema: Json) -> Json:
    """Return the request's output format: strict if the schema allows it, and else as it is."""
    try:
        if "$ref" in schema:  # A recursive model, whose root must be written out.
            root_name = schema["$ref"].rpartition("/")[2]
            schema = schema["$defs"][root_name] | {"$defs": schema["$defs"]}
        if schema.get("type") != "object":
            raise _NotStrict
        return {"name": "answer", "schema": _strict(schema), "strict": True}
    except _NotStrict:
        return {"name": "answer", "schema": schema, "strict": False}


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
    elif "type" not in schema:
        raise _NotStrict
    if schema.get("format") in _FORMATS:
        strict["format"] = schema["format"]
    if "pattern" in schema and "(?" not in schema["pattern"]:  # Providers refuse look-arounds.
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
