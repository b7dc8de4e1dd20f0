"""How a tool validates its arguments, and what comes of that."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Protocol

from runkeel.core.jsontext import Json, Place
from runkeel.definitions.context import ToolError


class BadArguments(ToolError):
    """Arguments do not fit the tool's schema.

    `wants_container` has the places at which the schema wants a list or an object, and got neither.
    """

    def __init__(self, problem: str, wants_container: Sequence[Place] = ()) -> None:
        super().__init__(f"bad arguments: {problem}")
        self.wants_container = wants_container


class Arguments(Protocol):
    """A tool's validator."""

    @property
    def aliases(self) -> Mapping[str, str]:
        """The name in the schema of each parameter that has another one there."""

    def parse(self, given: Json, *, lenient: bool = False) -> Json:
        """Return the values for the tool and its hooks, or raise `ToolError`.

        `lenient` drops the unknown fields of nested objects, as release 0.1.0 did.
        """


@dataclass(frozen=True, kw_only=True)
class ParsedArguments:
    """One call's arguments, in all three forms."""

    given: Json = field(repr=False)
    values: Json = field(repr=False)
    shown: Json
    # JSON Pointers to the parts of `shown` that nobody gave. None if 0.1.0 stored these arguments.
    defaults: list[str] | None
    # What a copy cannot stand in for: a default such as a sentinel, or an object such as a client.
    shared: Sequence[object] = field(default=(), repr=False)

    def copy_of_values(self) -> Json:
        """Return the values for one hook or one attempt, which may then change them."""
        memo = {id(each): each for each in self.shared}
        copies = {}
        for name, value in self.values.items():
            try:
                copies[name] = deepcopy(value, memo)
            except Exception:  # A validator made something that has no copy, such as a handle.
                copies[name] = value
        return copies
