"""A tool's schema and argument validation, from its type hints and docstring."""

import inspect
import typing
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

import docstring_parser
from pydantic import (
    BaseModel,
    ConfigDict,
    PydanticUserError,
    RootModel,
    TypeAdapter,
    ValidationError,
)
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_jsonable_python

from runkeel.core.jsontext import Json, dumps
from runkeel.definitions.context import ToolContext, ToolError
from runkeel.errors import DefinitionError
from runkeel.messages.problems import describe


class SchemaWithoutTitles(GenerateJsonSchema):
    """A schema generator that gives fields no titles, which would be paid for in every prompt."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Signature:
    """The description, the schema and the `Arguments` of a tool that is made from a function."""

    def __init__(self, function: Callable[..., Any], where: str) -> None:
        self.context_parameter: str | None = None
        parameters = []
        for parameter in _parameters(function, where):
            if parameter.annotation is ToolContext:
                self.context_parameter = parameter.name
            else:
                # Alone first, so that an error can name the parameter.
                _schema_of([parameter], f"{where}: parameter {parameter.name!r}")
                parameters.append(parameter)
        self._adapter, self.schema = _schema_of(parameters, where)
        self.schema.setdefault("properties", {})

        doc = docstring_parser.parse(inspect.getdoc(function) or "")
        self.description = (doc.description or "").strip()
        for documented in doc.params:
            if documented.description and documented.arg_name in self.schema["properties"]:
                described = self.schema["properties"][documented.arg_name]
                described.setdefault("description", documented.description)

    def parse(self, given: Json) -> Json:
        """Return the arguments as the types that the function takes, or raise `ToolError`."""
        try:
            arguments: Json = self._adapter.validate_json(dumps(given))
        except ValidationError as error:
            raise ToolError(f"bad arguments: {describe(error)}") from None
        return arguments

    def complete(self, given: Json) -> Json:
        """Return `given` with its defaults, as JSON that parses to the same arguments again."""
        arguments = self.parse(given)
        plain: Json = to_jsonable_python(
            with_sorted_sets(arguments), inf_nan_mode="null", fallback=str
        )
        try:
            if self.parse(plain) == arguments:
                return plain
        except ToolError:
            pass
        # A validator changes its value, and would change it again: keep what the model wrote.
        declared = self.schema["properties"]
        return {name: value for name, value in plain.items() if name in declared} | given


def with_sorted_sets(value: Any) -> Any:
    """Return a value with its sets sorted, since each process lists a set in its own order."""
    if isinstance(value, RootModel):
        value = value.root
    if isinstance(value, BaseModel):
        aliases = {name: field.alias for name, field in type(value).model_fields.items()}
        value = {aliases.get(name) or name: item for name, item in value}
    elif is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {key: with_sorted_sets(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(with_sorted_sets, value), key=repr)
    if isinstance(value, list | tuple):
        return [with_sorted_sets(item) for item in value]
    return value


def _parameters(function: Callable[..., Any], where: str) -> list[inspect.Parameter]:
    """Return a function's parameters, each keyword-only and with its type hint resolved."""
    try:
        hints = typing.get_type_hints(function, include_extras=True)
    except (NameError, TypeError) as error:
        raise DefinitionError(f"{where}: its type hints cannot be read: {error}") from None
    found = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise DefinitionError(f"{where}: parameter {name!r} must be passable by name")
        if name not in hints:
            raise DefinitionError(f"{where}: parameter {name!r} has no type hint")
        found.append(parameter.replace(annotation=hints[name], kind=parameter.KEYWORD_ONLY))
    return found


def _schema_of(parameters: list[inspect.Parameter], where: str) -> tuple[TypeAdapter[Any], Json]:
    """Return a validator and a JSON schema for some parameters.

    pydantic validates a function's arguments by calling it. So it is given a stand-in with these
    parameters, which only returns them.
    """

    def collect(**arguments: Any) -> Json:
        return arguments

    collect.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    collect.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    try:
        function: Any = collect
        adapter: TypeAdapter[Any] = TypeAdapter(function, config=ConfigDict(allow_inf_nan=False))
        return adapter, adapter.json_schema(schema_generator=SchemaWithoutTitles)
    except PydanticUserError as error:
        cause = error.message.split(". ")[0]
        raise DefinitionError(f"{where} has no JSON schema: {cause}") from None
