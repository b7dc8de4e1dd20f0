"""Parsing the JSON that a model or an approver wrote, with none of its digits lost."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import Any

from runkeel.core import jsontext
from runkeel.core.jsontext import ABSENT, Json, Place, RoundedNumber, pointer, value_at, with_values
from runkeel.definitions.arguments.base import Arguments, BadArguments, ParsedArguments
from runkeel.definitions.arguments.showing import Shown
from runkeel.definitions.context import ToolError

_MAX_QUOTING_DEPTH = 4


def read(arguments: Arguments, given: Json) -> ParsedArguments:
    """Return a call's arguments in all their forms, or raise `ToolError`."""
    given, shown = read_and_show(arguments, given)
    return as_parsed(given, shown, shown.defaults)


def read_values(arguments: Arguments, given: Json) -> Json:
    """Return only the values, for a call that nobody is shown and that no hook sees."""
    return _exact(arguments, given)[1]


def read_and_show(arguments: Arguments, given: Json) -> tuple[Json, Shown]:
    """Return `given` as plain JSON that the tool's validator takes, and what comes of it."""
    given, values = _exact(arguments, given)
    return given, Shown(values, given, arguments.aliases)


def parse_and_show(arguments: Arguments, given: Json, *, lenient: bool = False) -> Shown:
    return Shown(arguments.parse(given, lenient=lenient), given, arguments.aliases)


def as_parsed(given: Json, shown: Shown, defaults: list[Place]) -> ParsedArguments:
    shared_defaults = [
        shown.leaves[place].value
        for place in defaults
        # pydantic copies a default for each call only if it cannot be hashed.
        if place in shown.leaves and isinstance(shown.leaves[place].value, Hashable)
    ]
    return ParsedArguments(
        given=given,
        values=shown.values,
        shown=shown.json,
        defaults=[pointer(place) for place in defaults],
        shared=[*shared_defaults, *shown.objects],
    )


def _exact(arguments: Arguments, given: Json) -> tuple[Json, Json]:
    """Return the JSON that was parsed in the end, and its values.

    pydantic reads every number with a fraction as a float first. So one that a float cannot hold
    is given to it as text, unless the tool asks for a float there.
    """
    given, values = _unquoted(arguments, given)
    rounded = dict(jsontext.rounded_numbers(given))
    if not rounded:
        return given, values

    leaves = Shown(values, given, arguments.aliases).leaves
    floats = [at for at in rounded if at in leaves and isinstance(leaves[at].value, float)]
    as_text = {place: number.text for place, number in rounded.items()}
    untyped = [place for place in floats if isinstance(leaves[place].value, RoundedNumber)]
    with suppress(ToolError):  # A place that takes text as text has no type that asks for a float.
        probed = parse_and_show(arguments, with_values(given, as_text)).leaves
        untyped += [at for at in floats if at in probed and isinstance(probed[at].value, str)]
    if untyped:
        raise BadArguments(jsontext.too_many_digits(untyped[0]))
    given = with_values(given, as_text | {place: float(rounded[place]) for place in floats})
    return given, arguments.parse(given)


def _unquoted(arguments: Arguments, given: Json) -> tuple[Json, Json]:
    """Parse, taking text that holds a list or an object as that, where only that will do."""
    for _ in range(_MAX_QUOTING_DEPTH):
        try:
            return given, arguments.parse(given)
        except BadArguments as error:
            unquoted = _containers_in_text(given, error.wants_container)
            if not unquoted:
                raise
            given = with_values(given, unquoted)
    return given, arguments.parse(given)


def _containers_in_text(given: Json, locations: Iterable[Place]) -> dict[Place, Any]:
    containers = {}
    for location in locations:
        place: Place = ()
        for step in location:  # pydantic also names the member of a union that it tried.
            if value_at(given, (*place, step)) is not ABSENT:
                place = (*place, step)
        if isinstance(text := value_at(given, place), str):
            with suppress(ValueError):
                if isinstance(held := jsontext.parse(text, mark_rounded=True), dict | list):
                    containers[place] = held
    return containers
