"""Copies of declared values, so that what was checked is what is used."""

from collections.abc import Mapping
from typing import Any, NoReturn


class FrozenDict(dict[Any, Any]):
    """A dict that refuses changes. Unlike a `MappingProxyType` it can be copied, and is JSON."""

    def _refuse(self, *args: Any, **keywords: Any) -> NoReturn:
        raise TypeError("a declaration cannot be changed: make another with dataclasses.replace")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


def frozen(value: Any) -> Any:
    """Return a copy of mappings and lists, at every depth, in which no mapping can be changed."""
    if isinstance(value, Mapping):
        return FrozenDict({key: frozen(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        items = [frozen(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def set_fields(declaration: object, **values: Any) -> None:
    """Set fields of a frozen dataclass, from its `__post_init__`."""
    for name, value in values.items():
        object.__setattr__(declaration, name, value)
