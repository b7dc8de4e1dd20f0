"""Checking the values in a user's declaration with pydantic, without changing them.

A field of a dataclass asks for a check in its annotation:

    tenant_keys: Annotated[bool | None, MustBe("True or False")] = None

These are not pydantic dataclasses, which would replace a list or a dict with a copy, and would
quote a secret in their errors.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import Field, TypeAdapter, ValidationError

from runkeel.errors import DefinitionError


@dataclass(frozen=True, eq=False)
class MustBe:
    """A type that a declared value must have, and the words in which an error says so.

    Args:
        wanted: Completes the sentence "this must be ...".
        accepts: The type that pydantic checks, strictly. On a field it defaults to the field's own.
        shows_value: Whether the error may quote the value. Never set it where that can be a secret.
    """

    wanted: str
    accepts: Any = None
    shows_value: bool = False

    def check(self, label: str, value: object) -> None:
        """Raise `DefinitionError` if the value does not fit. `label` names it in the message."""
        if not self._allows(value):
            given = f", not {value!r}" if self.shows_value else ""
            raise DefinitionError(f"{label} must be {self.wanted}{given}")

    def _allows(self, value: object) -> bool:
        try:
            self._adapter.validate_python(_as_builtin(value), strict=True)
        except ValidationError:
            return False
        return True

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.accepts)


def _as_builtin(value: object) -> object:
    """Return any mapping as a dict and any tuple as a list, which are what strict mode knows."""
    if isinstance(value, Mapping) and not isinstance(value, dict):
        return dict(value)
    return list(value) if isinstance(value, tuple) else value


@cache
def whole_number(at_least: int = 1, *, or_none: bool = False) -> MustBe:
    """Return the check for a count."""
    number: Any = Annotated[int, Field(ge=at_least)]
    wanted = f"a whole number of at least {at_least}"
    return MustBe(wanted, accepts=number | None if or_none else number, shows_value=True)


def check_fields(declaration: object, declared_by: type, prefix: str) -> None:
    """Run the `MustBe` of each field of the class `declared_by`.

    Args:
        prefix: Goes before a field's name in the error, as in "Limits." or "agent 'support': ".
    """
    for name, must_be in _checks_of(declared_by).items():
        must_be.check(prefix + name, getattr(declaration, name))


@cache
def _checks_of(declared_by: type) -> dict[str, MustBe]:
    checks = {}
    for name, annotation in get_type_hints(declared_by, include_extras=True).items():
        if get_origin(annotation) is Annotated:
            own_type, must_be = get_args(annotation)
            checks[name] = must_be if must_be.accepts else replace(must_be, accepts=own_type)
    return checks
