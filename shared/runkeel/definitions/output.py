"""An agent's `output=` type: the schema that the model is given, and how an answer is read."""

from decimal import Decimal
from typing import Any

from pydantic import PydanticUserError, TypeAdapter

from runkeel.core import jsontext
from runkeel.core.jsontext import Json, dumps
from runkeel.definitions.arguments.showing import Shown
from runkeel.definitions.signature import SchemaWithoutTitles
from runkeel.errors import DefinitionError

_WRAPPER = "value"


class OutputType:
    """Any type that pydantic validates, as the type of an agent's answer.

    Providers want an object at the root of a schema. So any other type, such as a list or a union,
    is asked for as `{"value": ...}`. Nobody but the model sees that wrapper.
    """

    def __init__(self, declared: Any, where: str) -> None:
        try:
            if isinstance(declared, str | dict | list | tuple):
                raise TypeError("it is a value")
            self._adapter: TypeAdapter[Any] = TypeAdapter(declared)
            schema = self._adapter.json_schema(schema_generator=SchemaWithoutTitles)
        except (PydanticUserError, TypeError) as error:
            cause = str(error).splitlines()[0].split(". ")[0]
            problem = f"output must be a type that pydantic validates: {cause}"
            raise DefinitionError(f"{where}: {problem}") from None
        self._is_wrapped = not _is_object(schema)
        self.schema = _wrapped(schema) if self._is_wrapped else schema

    def parse(self, answer: str) -> Any:
        """Return the value in the model's answer. Raises what pydantic or a validator does."""
        text = answer.encode("utf-8", "replace")
        try:
            given = jsontext.parse(text, mark_rounded=True)
        except ValueError:
            return self._adapter.validate_json(text)  # It words the error.
        # A model that no grammar binds may leave the wrapper out, and the meaning is still plain.
        if self._is_wrapped and isinstance(given, dict) and given.keys() == {_WRAPPER}:
            given = given[_WRAPPER]
        value = self._adapter.validate_json(dumps(given))
        rounded = dict(jsontext.rounded_numbers(given))
        if not rounded:
            return value
        # pydantic reads a number as a float first. As text, a Decimal keeps all of its digits.
        leaves = Shown({_WRAPPER: value}, jsontext.ABSENT, {}).leaves
        exact = {
            place: number.text
            for place, number in rounded.items()
            if (leaf := leaves.get((_WRAPPER, *place))) and isinstance(leaf.value, int | Decimal)
        }
        return (
            self._adapter.validate_json(dumps(jsontext.with_values(given, exact)))
            if exact
            else value
        )

    def as_json(self, value: Any) -> Any:
        """Return a parsed answer as it is journalled and published."""
        return self._adapter.dump_python(value, mode="json", by_alias=True)


def _is_object(schema: Json) -> bool:
    root = schema
    if "$ref" in schema:  # A recursive type.
        root = schema["$defs"][schema["$ref"].rpartition("/")[2]]
    return root.get("type") == "object"


def _wrapped(schema: Json) -> Json:
    inner = {name: each for name, each in schema.items() if name != "$defs"}
    wrapper = {"type": "object", "properties": {_WRAPPER: inner}, "required": [_WRAPPER]}
    return wrapper | ({"$defs": schema["$defs"]} if "$defs" in schema else {})
