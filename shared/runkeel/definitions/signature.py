"""A tool's schema and argument validation, from its type hints and docstring."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

import docstring_parser
from pydantic import (
    BaseModel,
    ConfigDict,
    PydanticUndefinedAnnotation,
    PydanticUserError,
    RootModel,
    TypeAdapter,
    ValidationError,
)
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from runkeel.core.jsontext import Json, dumps
from runkeel.definitions.arguments.base import BadArguments
from runkeel.definitions.arguments.schemas import refusing_unknown_fields
from runkeel.definitions.arguments.showing import name_in_schema
from runkeel.definitions.callables import Unwrapped
from runkeel.definitions.context import ToolContext
from runkeel.definitions.type_hints import TypeHints, is_context, note_in
from runkeel.errors import DefinitionError
from runkeel.messages.problems import describe

# The errors by which pydantic says that it wanted a list or an object.
_WANTS_CONTAINER = frozenset(
    f"{kind}_type"
    for kind in ("list", "tuple", "set", "frozen_set", "dict", "mapping", "model", "dataclass")
) | {"model_attributes_type", "arguments_type"}


class SchemaWithoutTitles(GenerateJsonSchema):
    """A schema generator that gives fields no titles, which would be paid for in every prompt."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Signature:
    """The description, the schema and the `Arguments` of a tool that is made from a function."""

    def __init__(self, function: Unwrapped, where: str) -> None:
        hints = TypeHints(function.function, function.owner)
        self._parameters = _typed_parameters(function.parameters, hints, where)
        self._for_context = [each.name for each in self._parameters if is_context(each.annotation)]
        for_model = [each for each in self._parameters if each.name not in self._for_context]
        for parameter in for_model:  # Alone first, so that an error can name the parameter.
            _schema_of([parameter], hints, f"{where}: parameter {parameter.name!r}")
        self._adapter, self.schema = _schema_of(for_model, hints, where)
        properties = self.schema.setdefault("properties", {})
        self._validator = refusing_unknown_fields(
            self._adapter.core_schema, {"allow_inf_nan": False}
        )
        self.aliases = {each.name: _name_in_schema(each) for each in for_model}

        doc = docstring_parser.parse(function.doc or "")
        self.description = (doc.description or "").strip()
        notes = [(each.arg_name, each.description) for each in doc.params]
        notes += [(each.name, note_in(each.annotation)) for each in for_model]
        for name, note in notes:
            if note and (described := properties.get(self.aliases.get(name))) is not None:
                described.setdefault("description", note)

    def call(self, function: Callable[..., Any], ctx: ToolContext, args: Json) -> Any:
        """Call the function with a call's parsed arguments, and the context if it takes one."""
        by_name = args | dict.fromkeys(self._for_context, ctx)
        by_position = [
            by_name.pop(each.name) for each in self._parameters if each.kind is each.POSITIONAL_ONLY
        ]
        return function(*by_position, **by_name)

    def parse(self, given: Json, *, lenient: bool = False) -> Json:
        """Return the arguments as the types that the function takes, or raise `ToolError`."""
        validator = self._adapter.validator if lenient else self._validator
        try:
            arguments: Json = validator.validate_json(dumps(given))
        except ValidationError as error:
            found = error.errors(include_url=False, include_input=False)
            places = [each["loc"] for each in found if each["type"] in _WANTS_CONTAINER]
            raise BadArguments(describe(error), places) from None
        return arguments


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


def _typed_parameters(
    parameters: list[inspect.Parameter], hints: TypeHints, where: str
) -> list[inspect.Parameter]:
    """Return the parameters that a call fills, each with its type hint resolved."""
    typed: list[inspect.Parameter] = []
    for parameter in parameters:
        named = f"{where}: parameter {parameter.name!r}"
        if parameter.kind is parameter.VAR_KEYWORD and typed and not _is_unpacked(parameter):
            continue  # The schema offers no other names, so it stays empty.
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise DefinitionError(f"{named} must be passable by name")
        typed.append(parameter.replace(annotation=_type_of(parameter, hints, named)))
    return typed


def _name_in_schema(parameter: inspect.Parameter) -> str:
    default = parameter.default if isinstance(parameter.default, FieldInfo) else None
    info = FieldInfo.from_annotated_attribute(parameter.annotation, default)
    return name_in_schema(parameter.name, info)


def _is_unpacked(parameter: inspect.Parameter) -> bool:
    """Return whether `**kwargs` declares names of its own, which must not be dropped in silence."""
    return "Unpack[" in str(parameter.annotation)


def _type_of(parameter: inspect.Parameter, hints: TypeHints, named: str) -> Any:
    if parameter.annotation is not parameter.empty:
        try:
            return hints.of(parameter)
        except Exception as error:
            raise DefinitionError(f"{named}: its type hint cannot be read: {error}") from None
    if type(parameter.default) in (bool, int, float, str):
        return type(parameter.default)
    if parameter.name == "self":
        raise DefinitionError(f"{named} has no object: write tool(instance.method)")
    raise DefinitionError(f"{named} has no type hint")


def _schema_of(
    parameters: list[inspect.Parameter], hints: TypeHints, where: str
) -> tuple[TypeAdapter[Any], Json]:
    """Return a validator and a JSON schema for some parameters.

    pydantic validates a function's arguments by calling it. So it is given a stand-in with these
    parameters, which only returns them.
    """

    def collect(**arguments: Any) -> Json:
        return arguments

    by_name = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    collect.__signature__ = inspect.Signature(by_name)  # type: ignore[attr-defined]
    collect.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    try:
        function: Any = collect
        adapter: TypeAdapter[Any] = TypeAdapter(function, config=ConfigDict(allow_inf_nan=False))
        adapter.rebuild(_types_namespace=hints.names)  # If a type names another local one.
        return adapter, adapter.json_schema(schema_generator=SchemaWithoutTitles)
    except (PydanticUserError, PydanticUndefinedAnnotation) as error:
        cause = error.message.split(". ")[0]
        raise DefinitionError(f"{where} has no JSON schema: {cause}") from None
