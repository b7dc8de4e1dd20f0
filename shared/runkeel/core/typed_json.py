"""Conversion between the core's dataclasses and the JSON in which they are stored."""

from functools import cache
from typing import Any, TypeVar

from pydantic import Field, TypeAdapter

from runkeel.core.jsontext import Json

Value = TypeVar("Value")


def stored_name(name: str) -> Any:
    """Annotate a field with its name in storage, which stays the same when the field is renamed."""
    return Field(alias=name)


def to_json(value: Any) -> Json:
    """Return a dataclass as JSON, without the fields that have their default."""
    write = _adapter(value.__class__).serializer.to_python
    # A warning about a value of the wrong type would quote the value, which may be a secret.
    stored: Json = write(value, by_alias=True, exclude_defaults=True, warnings=False)
    return stored


def from_json(value_type: type[Value], stored: Json) -> Value:
    """Return the dataclass that `to_json` wrote, or raise `ValueError` if the JSON does not fit."""
    value: Value = _adapter(value_type).validate_python(stored)  # type: ignore[arg-type]
    return value


@cache
def _adapter(value_type: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(value_type)
