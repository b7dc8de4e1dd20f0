"""A form's fields for JSON values: an edit of a call's arguments, or an answer to a question."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from runkeel.core import jsontext
from runkeel.core.jsontext import Json
from runkeel.errors import RunkeelError
from runkeel.reports.text import visible_json
from runkeel_console.text import has_hidden

_WHOLE_ANSWER = "Your answer"


@dataclass(frozen=True, kw_only=True)
class FormField:
    """One input of a form, whose text is read as it is or as JSON."""

    position: int
    label: str
    syntax: Literal["text", "json"]
    initial: str = ""
    hint: str = ""
    choices: tuple[Any, ...] = ()
    required: bool = False

    @property
    def name(self) -> str:
        """The input's name. It is not the label, which a model wrote and a browser may alter."""
        return f"field{self.position}"

    def read(self, form: Mapping[str, str]) -> Any:
        """Return the value that was typed, or raise an error that names the field."""
        typed = form.get(self.name)
        if typed is None:
            raise RunkeelError(f"{self.label}: required")
        if self.syntax == "text":
            return typed
        try:
            value = jsontext.parse(typed, mark_rounded=True)
        except ValueError as error:
            advice = 'Write a number as 12.5, and text as "text".'
            raise RunkeelError(f"{self.label}: this is not JSON ({error}). {advice}") from None
        try:
            jsontext.refuse_rounded(value, (self.label,))
        except ValueError as error:
            raise RunkeelError(str(error)) from None
        return value


def argument_fields(arguments: Json) -> list[FormField]:
    """Return a field for each of a call's arguments, filled in with its value."""
    return [
        _argument_field(position, name, value)
        for position, (name, value) in enumerate(arguments.items())
    ]


def _argument_field(position: int, name: str, value: Any) -> FormField:
    # Text with hidden characters is edited as JSON, where they show and come back unchanged.
    if isinstance(value, str) and not has_hidden(value):
        return FormField(position=position, label=name, syntax="text", initial=value)
    if isinstance(value, bool):
        hint = "true or false"
    elif isinstance(value, int | float):
        hint = "number"
    else:
        hint = "JSON"
    initial = visible_json(value, indent=2)
    return FormField(position=position, label=name, syntax="json", initial=initial, hint=hint)


def answer_fields(schema: Json | None) -> list[FormField]:
    """Return a field for each property of an object, and otherwise one for the whole answer."""
    schema = schema or {"type": "string"}
    properties = schema.get("properties")
    if not properties:
        return [_answer_field(0, _WHOLE_ANSWER, schema, required=True)]
    required_names = schema.get("required", ())
    return [
        _answer_field(position, name, property_schema, required=name in required_names)
        for position, (name, property_schema) in enumerate(properties.items())
    ]


def _answer_field(position: int, label: str, schema: Json | bool, *, required: bool) -> FormField:
    rules = schema if isinstance(schema, dict) else {}  # `true` is a schema too.
    json_type = rules.get("type")
    choices = tuple(rules.get("enum", (True, False) if json_type == "boolean" else ()))
    is_free_text = json_type == "string" and not choices
    if is_free_text or choices:
        default_hint = ""
    elif json_type in ("integer", "number"):
        default_hint = "number"
    else:
        default_hint = "JSON"
    return FormField(
        position=position,
        label=label,
        syntax="text" if is_free_text else "json",
        hint=rules.get("description", default_hint),
        choices=choices,
        required=required,
    )


def read_answer(schema: Json | None, form: Mapping[str, str]) -> Any:
    """Return the answer in a form. An optional field that was left blank is left out."""
    values = {}
    for field in answer_fields(schema):
        if form.get(field.name, "").strip():
            values[field.label] = field.read(form)
        elif field.required:
            raise RunkeelError(f"{field.label}: required")
    is_object = schema and schema.get("properties")
    return values if is_object else values[_WHOLE_ANSWER]
