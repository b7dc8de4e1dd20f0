"""A pydantic validator that refuses unknown fields at every depth."""

from typing import Any

from pydantic_core import CoreConfig, CoreSchema, SchemaValidator

_HAS_FIELDS = ("model-fields", "typed-dict", "dataclass-args")
# Under these keys a schema holds the user's own data, which may look like a schema.
_DATA = ("default", "expected", "members", "metadata", "config", "custom_error_context")


def refusing_unknown_fields(schema: CoreSchema, config: CoreConfig) -> SchemaValidator:
    """Return a validator in which only a type with `extra="allow"` takes fields that it lacks.

    pydantic's own `extra="forbid"` would override those types too.
    """
    # A prebuilt validator is a model's own, which would be used in place of the changed schema.
    return SchemaValidator(_closed(schema, allows_extras=False), config, _use_prebuilt=False)


def _closed(node: Any, *, allows_extras: bool) -> Any:
    if type(node) in (list, tuple):
        return type(node)(_closed(each, allows_extras=allows_extras) for each in node)
    if not isinstance(node, dict):
        return node
    kind = node.get("type")
    if not isinstance(kind, str):  # Schemas by name, such as the fields of a model.
        return {name: _closed(each, allows_extras=allows_extras) for name, each in node.items()}

    if "config" in node:
        allows_extras = node["config"].get("extra_fields_behavior") == "allow"
    closed = {
        name: each if name in _DATA else _closed(each, allows_extras=allows_extras)
        for name, each in node.items()
    }
    if kind in _HAS_FIELDS and not allows_extras and node.get("extra_behavior") != "allow":
        closed["extra_behavior"] = "forbid"
    if kind == "generator":  # It would be validated only as it is read, and could be read once.
        closed["type"] = "list"
    return closed
