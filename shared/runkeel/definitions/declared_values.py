"""Reading and copying the lists and mappings that a declaration is given."""

from collections.abc import Collection, Iterable, Mapping, Set
from typing import Any


def rereadable(given: Any) -> Any:
    """Return a list of what an iterator holds, since a check would use it up. Keep all else."""
    is_lazy = isinstance(given, Iterable) and not isinstance(given, Collection)
    return list(given) if is_lazy else given


def copied(value: Any) -> Any:
    """Return a copy of mappings, lists, tuples and sets at every depth, as dicts and lists."""
    if isinstance(value, Mapping):
        return {key: copied(item) for key, item in value.items()}
    if isinstance(value, list | tuple | Set):
        return [copied(item) for item in value]
    return value


def set_fields(declaration: object, **values: Any) -> None:
    """Set fields of a frozen dataclass that is still being made."""
    for name, value in values.items():
        object.__setattr__(declaration, name, value)
