"""Messages, case files and reports, from their JSON Schemas."""

import json

from runkeel.evaluation.cases import Case
from runkeel.evaluation.reports import Report
from runkeel.messages.catalog import COMMAND_MODELS
from runkeel.messages.events import EVENT_MODELS, Event
from runkeel.messages.live import LIVE_MODELS
from tests.compatibility.items import Item


def commands() -> list[Item]:
    return _described(COMMAND_MODELS, given=True)


def events() -> list[Item]:
    return _described({"envelope": Event, **EVENT_MODELS, **LIVE_MODELS}, given=False)


def cases() -> list[Item]:
    return _described({"Case": Case}, given=True)


def reports() -> list[Item]:
    objects = _described({"Report": Report}, given=False)
    for field in (field for each in objects for field in each.parts):
        field.required = True  # A report is written with all its fields.
    return objects


def _described(models, *, given: bool) -> list[Item]:
    """The models, then the objects that they hold."""
    schemas = {name: model.model_json_schema() for name, model in models.items()}
    held = {name: each for s in schemas.values() for name, each in s.get("$defs", {}).items()}
    return [
        Item(name, schema.get("description", ""), given=given, parts=_fields(schema, given))
        for name, schema in (schemas | held).items()
    ]


def _fields(schema, given: bool) -> list[Item]:
    return [
        Item(
            name,
            field.get("description", ""),
            _alternatives(field),
            required=name in schema.get("required", ()),
            default=json.dumps(field["default"]) if given and field.get("default") else None,
            given=given,
        )
        for name, field in schema["properties"].items()
    ]


def _alternatives(schema) -> list[str]:
    if "anyOf" in schema:
        return [each for part in schema["anyOf"] for each in _alternatives(part)]
    if "$ref" in schema:
        return [schema["$ref"].rpartition("/")[2]]
    if "enum" in schema or "const" in schema:
        return [json.dumps(value) for value in schema.get("enum", [schema.get("const")])]
    if schema.get("type") == "array":
        return [f"list of {' or '.join(_alternatives(schema.get('items', {})))}"]
    if isinstance(values := schema.get("additionalProperties"), dict):
        return [f"map to {' or '.join(_alternatives(values))}"]
    return [schema.get("format") or schema.get("type", "any")]
