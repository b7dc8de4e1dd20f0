"""A form's fields for JSON values: an edit of a call's arguments, or an answer to a question."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from runkeel.core import jsontext
from runkeel.core.jsontext import Json
from runkeel.errors import RunkeelError
from runkeel.reports.text import json_source
from runkeel_console.text import has_hidden


@dataclass(frozen=True)
class Field:
    """`name` is a position, since a label is the model's text and a browser may alter it."""

    name: str
    label: str
    kind: Literal["text", "json"]
    start: str = ""
    hint: str = ""
    choices: tuple[Any, ...] = ()
    required: bool = False

    def read(self, form: Mapping[str, str]) -> Any:
        if (typed := form.get(self.name)) is None:
            raise RunkeelError(f"{self.label}: required")
        if self.kind == "text":
            return typed
        try:
            return jsontext.parse(typed)
        except ValueError as error:
            advice = 'Write a number as 12.5, and text as "text".'
            raise RunkeelError(f"{self.label}: this is not JSON ({error}). {advice}") from None


def argument_fields(arguments: Json) -> list[Field]:
    """Text with hidden characters is edited as JSON, where they show and come back unchanged."""
    return [
        Field(f"field{n}", name, "text", value)
        if isinstance(value, str) and not has_hidden(value)
        else Field(f"field{n}", name, "json", json_source(value, indent=2), _kind(value))
        for n, (name, value) in enumerate(arguments.items())
    ]


def _kind(value: Any) -> str:
    return {bool: "true or false", int: "number", float: "number"}.get(type(value), "JSON")


def read_arguments(arguments: Json, form: Mapping[str, str]) -> Json:
    return {field.label: field.read(form) for field in argument_fields(arguments)}


def answer_fields(schema: Json | None) -> list[Field]:
    """One field for each property of an object, and otherwise one for the whole answer."""
    if not (properties := _properties(schema)):
        return [_field("field0", "Your answer", schema or {"type": "string"}, required=True)]
    required = (schema or {}).get("required", ())
    return [
        _field(f"field{n}", name, inner, required=name in required)
        for n, (name, inner) in enumerate(properties.items())
    ]


def read_answer(schema: Json | None, form: Mapping[str, str]) -> Any:
    given = {}
    for field in answer_fields(schema):
        if form.get(field.name, "").strip():
            given[field.label] = field.read(form)
        elif field.required:
            raise RunkeelError(f"{field.label}: required")
    return given if _properties(schema) else given["Your answer"]


def _properties(schema: Json | None) -> Json:
    return dict(schema.get("properties", {})) if schema else {}


def _field(name: str, label: str, schema: Json | bool, *, required: bool) -> Field:
    rules = schema if isinstance(schema, dict) else {}
    kind = rules.get("type")
    choices = tuple(rules.get("enum", (True, False) if kind == "boolean" else ()))
    plain = kind == "string" and not choices
    usual = "" if plain or choices else "number" if kind in ("integer", "number") else "JSON"
    hint = rules.get("description", usual)
    return Field(name, label, "text" if plain else "json", "", hint, choices, required)
