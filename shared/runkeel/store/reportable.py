"""The base of the values that people are shown, and that `--json` prints."""

from dataclasses import dataclass
from typing import Any

from runkeel.core.jsontext import Json
from runkeel.core.money import dollars


@dataclass(frozen=True)
class Reportable:
    """A value whose fields, in the order in which they are declared, are its JSON form.

    Their names are therefore public. These are not pydantic models, because users' text may hold
    lone surrogates, which pydantic's JSON writer refuses.
    """

    def as_json(self) -> Json:
        """Return the value as plain dicts and lists."""
        return {name: to_json(value) for name, value in vars(self).items()}


def to_json(value: Any) -> Any:
    """Return the JSON form of a `Reportable` or a list of them, and any other value as it is."""
    if isinstance(value, Reportable):
        return value.as_json()
    if isinstance(value, list):
        return [to_json(item) for item in value]
    return value


def usd(nanodollars: int | None) -> str | None:
    """Return a cost as a decimal string of dollars, or None if it has no known price."""
    return None if nanodollars is None else dollars(int(nanodollars))
