"""Making the values that were shown once more, in another process and perhaps under other code."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from runkeel.core.jsontext import Json, Place, digest, dotted, dumps, value_at, with_values
from runkeel.definitions.arguments.base import Arguments, ParsedArguments
from runkeel.definitions.arguments.reading import as_parsed, parse_and_show, read_and_show
from runkeel.definitions.arguments.showing import SECRETS, Shown
from runkeel.definitions.context import ToolError


class NotReproducible(ToolError):
    """The tool's validators no longer make the value that was shown."""

    def __init__(self, place: Place) -> None:
        self.field = dotted(place)
        super().__init__(
            f"the tool's validation no longer gives {self.field} the value that was checked and "
            "shown, so the call was not run"
        )


def restore(
    arguments: Arguments, given: Json, shown: Json, *, was_parsed: bool = True
) -> ParsedArguments:
    """Return the arguments that `given` made when they were `shown`, or raise `ToolError`.

    Unless `shown` is known to be of values that were parsed, none of it gets past the validators.
    """
    given, fresh = read_and_show(arguments, given)
    made = reproduce(arguments, given, fresh, shown, was_parsed=was_parsed)
    return replace(as_parsed(given, made, fresh.defaults), shown=shown)


def reproduce(
    arguments: Arguments, given: Json, fresh: Shown, wanted: Json, *, was_parsed: bool = True
) -> Shown:
    """Return values that show as `wanted`, or raise `NotReproducible`.

    `fresh` is what `given` makes now. It differs where a default or a validator reads the clock or
    draws an id, or where a deploy has changed one.
    """
    if digest(fresh.json) != digest(wanted):
        fresh = in_order_of(wanted, arguments, given, fresh)
    places = list(differences(fresh.json, wanted))
    if not places:
        return fresh
    for way in (_given_as_shown, _put_in_place) if was_parsed else (_given_as_shown,):
        with suppress(Exception):  # Whatever a validator makes of it, this way has failed.
            made = way(arguments, given, fresh, {at: value_at(wanted, at) for at in places})
            made = made and in_order_of(wanted, arguments, given, made)
            if made and digest(made.json) == digest(wanted):
                return made
    raise NotReproducible(places[0])


def in_order_of(wanted: Json, arguments: Arguments, given: Json, made: Shown) -> Shown:
    """Return `made` with the order that `wanted` has, in each list that a set may have given.

    `list(set(names))` has another order in each process.
    """
    for place, sequence in made.sequences.items():
        items, wanted_items = sequence.value, value_at(wanted, place)
        if type(items) not in (list, tuple) or not isinstance(wanted_items, list):
            continue
        order = list(map(digest, value_at(made.json, place)))
        wanted_order = list(map(digest, wanted_items))
        by_digest = dict(zip(order, items, strict=True))
        fits_a_set = len(by_digest) == len(items) and all(isinstance(i, Hashable) for i in items)
        if fits_a_set and order != wanted_order and sorted(order) == sorted(wanted_order):
            sequence.replace_with(type(items)(by_digest[each] for each in wanted_order))
    return Shown(made.values, given, arguments.aliases)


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

    A value that comes out the same twice was changed by a deploy, and is not overruled. Nor is a
    validator that is new, so that the value was shown just as it was given.
    """
    if any(value == value_at(given, place) for place, value in wanted.items()):
        return None
    again = parse_and_show(arguments, given)
    if not wanted.keys() <= set(differences(fresh.json, again.json)):
        return None
    for place, value in wanted.items():
        leaf = again.leaves[place]
        leaf.replace_with(TypeAdapter(type(leaf.value)).validate_json(dumps(value)))
    return Shown(again.values, given, arguments.aliases)


def _enclosing(place: Place, candidates: set[Place]) -> Place | None:
    """Return the candidate that is `place`, or that holds it."""
    return next((place[:end] for end in range(len(place) + 1) if place[:end] in candidates), None)
