"""The form for the answer to a question, which follows the question's JSON Schema."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from runkeel.core.jsontext import ABSENT, Json
from runkeel.core.waits.answer_schemas import answer_problem, without_references
from runkeel.errors import RunkeelError
from runkeel_console.form_fields import FormField, Syntax
from runkeel_console.schema_choices import Choice, Schema, allows, merged, offer_of

_WHOLE_ANSWER = "Your answer"
_HINTS: dict[Syntax, str] = {"text": "", "number": "number", "json": "JSON"}


class _Part(NamedTuple):
    """A part of an answer that gets a field of its own."""

    names: tuple[str, ...]  # Those that lead to it. The whole answer has none.
    schema: Schema
    required: bool
    # The names that lead to the innermost object around it that the answer must have.
    required_holder: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class AnswerField(FormField):
    """A box for text, some choices, or both."""

    names: tuple[str, ...]
    required: bool
    required_holder: tuple[str, ...]
    choices: Sequence[Choice]
    takes_several: bool  # Whether the value is a list of its choices.
    takes_text: bool
    takes_null: bool

    @property
    def other_name(self) -> str:
        """The name of the box for text, where that stands beside choices."""
        return f"{self.name}.other"

    def name_of_choice(self, index: int) -> str:
        return f"{self.name}.{index}" if self.takes_several else self.name

    def read(self, form: Mapping[str, str]) -> Any:
        """Return the field's value, or `ABSENT` if it is optional and was left blank."""
        if self.takes_several:
            ticked = [
                choice.value
                for index, choice in enumerate(self.choices)
                if self.name_of_choice(index) in form
            ]
            return ticked if ticked or self.required else ABSENT
        picked = form.get(self.name, "") if self.choices else ""
        typed = form.get(self.other_name if self.choices else self.name, "")
        if picked and typed.strip():
            raise RunkeelError(f"{self.label}: pick a choice or type something else, not both")
        if picked:
            return self.parse(picked, "json")
        if typed.strip():
            return self.parse(typed, self.syntax)
        if self.required and not self.takes_null:
            raise RunkeelError(f"{self.label}: required")
        return None if self.required else ABSENT


def answer_fields(schema: Json | None) -> list[AnswerField]:
    """Return a field for each property of an object, and otherwise one for the whole answer."""
    whole = _Part((), without_references(schema) if schema else {"type": "string"}, required=True)
    return [_field(position, part) for position, part in enumerate(_parts(whole))]


def _parts(part: _Part) -> Iterator[_Part]:
    rules = merged(part.schema)
    if not rules.get("properties") or offer_of(part.schema).choices:
        yield part
        return
    holder = part.names if part.required else part.required_holder
    for name, schema in rules["properties"].items():
        required = part.required and name in rules["required"]
        yield from _parts(_Part((*part.names, name), schema, required, holder))


def _field(position: int, part: _Part) -> AnswerField:
    rules = merged(part.schema)
    choices, open_types = offer_of(part.schema)
    items = offer_of(rules.get("items", True))
    takes_several = not choices and open_types <= {"array", "any"} and not items.open_types
    if takes_several:
        choices, open_types = items.choices, set()
    # A command cannot carry null as the whole answer.
    choices = [choice for choice in choices if part.names or choice.value is not None]
    syntax = _syntax_for(open_types)
    hint = _HINTS[syntax] if open_types or not choices else ""
    return AnswerField(
        position=position,
        label=_label(part, rules),
        syntax=syntax,
        hint=" · ".join(filter(None, (rules.get("description"), hint))),
        is_one_line=syntax == "number",
        names=part.names,
        required=part.required,
        required_holder=part.required_holder,
        choices=choices,
        takes_several=takes_several,
        takes_text=bool(open_types) or not choices,
        takes_null=bool(part.names) and "type" in rules and allows(part.schema, None),
    )


def _label(part: _Part, rules: Json) -> str:
    return ".".join(part.names) if part.names else rules.get("title") or _WHOLE_ANSWER


def _syntax_for(types: set[str]) -> Syntax:
    if types == {"string"}:
        return "text"
    return "number" if types and types <= {"integer", "number"} else "json"


def read_answer(schema: Json | None, form: Mapping[str, str]) -> Any:
    """Return the answer in a form, or raise `RunkeelError` if a worker would refuse it."""
    answer: Any = {}
    for field in answer_fields(schema):
        value = field.read(form)
        if not field.names:
            answer = value
        elif value is ABSENT:
            _object_at(answer, field.required_holder)
        else:
            _object_at(answer, field.names[:-1])[field.names[-1]] = value
    if schema and (problem := answer_problem(schema, answer)):
        raise RunkeelError(problem)
    return answer


def _object_at(answer: Json, names: Sequence[str]) -> Json:
    """Return the object that these names lead to, after adding it if it is not there."""
    for name in names:
        answer = answer.setdefault(name, {})
    return answer
