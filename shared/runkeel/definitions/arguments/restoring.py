"""Making the values that were shown once more, in another process and perhaps under other code."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from runkeel.core.jsontext import Json, Place, digest, dotted, dumps, value_at, with_values
from runkeel.definitions.arguments.base import Arguments, ParsedArguments
from runkeel.definitions.arguments.reading import as_parsed, parse_and_show, read_and_show
from runkeel.definitions.arguments.showing import SECRETS, Leaf, Shown
from runkeel.definitions.context import ToolError


class NotReproducible(ToolError):
    """The tool's validators no longer make the value that was shown."""

    def __init__(self, place: Place) -> None:
        self.field = dotted(place)
        super().__init__(
            f"the tool's validation no longer gives {self.field} the value that was checked and "
            "shown, so the call was not run"
        )


def restore(arguments: Arguments, given: Json, shown: Json) -> ParsedArguments:
    """Return the arguments that `given` made when they were `shown`, or raise `ToolError`."""
    given, fresh = read_and_show(arguments, given)
    made = reproduce(arguments, given, fresh, shown)
    return replace(as_parsed(given, made, fresh.defaults), shown=shown)


def reproduce(arguments: Arguments, given: Json, fresh: Shown, wanted: Json) -> Shown:
    """Return values that show as `wanted`, or raise `NotReproducible`.

    `fresh` is what `given` makes now. It differs where a default or a validator reads the clock or
    draws an id, or where a deploy has changed one.
    """
    places = list(differences(fresh.json, wanted))
    if not places:
        return fresh
    for way in (_given_as_shown, _put_in_place):
        with suppress(Exception):  # Whatever a validator makes of it, this way has failed.
            made = way(arguments, given, fresh, {at: value_at(wanted, at) for at in places})
            if made and digest(made.json) == digest(wanted):
                return made
    raise NotReproducible(places[0])


def differences(left: Any, right: Any, place: Place = ()) -> Iterator[Place]:
    """Yield the innermost places at which two JSON values differ."""
    if isinstance(left, dict) and isinstance(right, dict) and left.keys() == right.keys():
        for name in left:
            yield from differences(left[name], right[name], (*place, name))
    elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        for index, item in enumerate(left):
            yield from differences(item, right[index], (*place, index))
    elif digest(left) != digest(right):
        yield place


def _given_as_shown(
    arguments: Arguments, given: Json, fresh: Shown, wanted: dict[Place, Any]
) -> Shown | None:
    """Parse again with the wanted values given, so that the validators see and pass them."""
    defaults = set(fresh.defaults)
    shown = with_values(fresh.json, wanted)
    # A default is given whole, since a part of it may not be valid alone.
    places = {_enclosing(place, defaults) or place for place in wanted}
    secrets = (place for place, leaf in fresh.leaves.items() if isinstance(leaf.value, SECRETS))
    if any(_enclosing(place, places) is not None for place in secrets):
        return None  # Only its mask was shown.
    made = parse_and_show(arguments, with_values(given, {at: value_at(shown, at) for at in places}))
    for place, model in made.models.items():
        if place in fresh.models:  # What nobody gave stays unset.
            model.model_fields_set.intersection_update(fresh.models[place].model_fields_set)
    return made


def _put_in_place(
    arguments: Arguments, given: Json, fresh: Shown, wanted: dict[Place, Any]
) -> Shown | None:
    """Replace the values that come out differently each time, such as a salted hash.

    A value that comes out the same twice was changed by a deploy, and is not overruled.
    """
    again = parse_and_show(arguments, given)
    if not wanted.keys() <= set(differences(fresh.json, again.json)):
        return None
    for place, value in wanted.items():
        _replace(again.leaves[place], value)
    return Shown(again.values, given, arguments.aliases)


def _replace(leaf: Leaf, shown: Any) -> None:
    value = TypeAdapter(type(leaf.value)).validate_json(dumps(shown))
    if isinstance(leaf.holder, dict | list):
        leaf.holder[leaf.key] = value
    elif isinstance(leaf.key, str):
        object.__setattr__(leaf.holder, leaf.key, value)  # It may be frozen.


def _enclosing(place: Place, candidates: set[Place]) -> Place | None:
    """Return the candidate that is `place`, or that holds it."""
    return next((place[:end] for end in range(len(place) + 1) if place[:end] in candidates), None)
