"""A form's fields for JSON values: an edit of a call's arguments, or an answer to a question."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from runkeel.core import jsontext
from runkeel.core.jsontext import Json
from runkeel.errors import RunkeelError
from runkeel.reports.text import visible_json
from runkeel_console.text import has_hidden

Syntax = Literal["text", "number", "json"]


@dataclass(frozen=True, kw_only=True)
class FormField:
    """One input of a form, whose text is read as it is or as JSON."""

    position: int
    label: str
    syntax: Syntax
    initial: str = ""
    hint: str = ""
    # Whether a newline at its end can only be from somebody who pressed Enter to finish.
    is_one_line: bool = False

    @property
    def name(self) -> str:
        """The input's name. It is not the label, which a model wrote and a browser may alter."""
        return f"field{self.position}"

    def read(self, form: Mapping[str, str]) -> Any:
        """Return the value that was typed, or raise an error that names the field."""
        if self.name not in form:
            raise RunkeelError(f"{self.label}: required")
        return self.parse(form[self.name], self.syntax)

    def parse(self, typed: str, syntax: Syntax) -> Any:
        if syntax == "text":
            return typed.rstrip("\n") if self.is_one_line else typed
        try:
            value = jsontext.parse(typed, mark_rounded=True)
        except ValueError as error:
            if syntax == "number":
                problem = "this is not a number. Write it as 1250 or 12.5, with no spaces or unit."
            else:
                problem = f'this is not JSON ({error}). Write a number as 12.5, and text as "text".'
            raise RunkeelError(f"{self.label}: {problem}") from None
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
    syntax: Syntax
    # Text with hidden characters is edited as JSON, where they show and come back unchanged.
    if isinstance(value, str) and not has_hidden(value):
        syntax, hint = "text", ""
    elif isinstance(value, bool):
        syntax, hint = "json", "true or false"
    elif isinstance(value, int | float):
        syntax, hint = "number", "number"
    else:
        syntax, hint = "json", "JSON"
    initial = value if syntax == "text" else visible_json(value, indent=2)
    return FormField(
        position=position,
        label=name,
        syntax=syntax,
        initial=initial,
        hint=hint,
        is_one_line="\n" not in initial,
    )
