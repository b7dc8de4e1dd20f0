"""An approver's edit, which is written in the shown form of the arguments.

What the approver left alone is taken from the JSON that was given. So it stays unset if it was,
a secret is not replaced by its mask, and no validator is run on its own result.
"""

from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from typing import Any

from runkeel.core.jsontext import ABSENT, Json, Place, digest, dotted, value_at, with_values
from runkeel.definitions.arguments.base import Arguments, BadArguments, ParsedArguments
from runkeel.definitions.arguments.reading import as_parsed, parse_and_show, read_and_show
from runkeel.definitions.arguments.restoring import NotReproducible, reproduce
from runkeel.definitions.arguments.showing import SECRETS, Shown
from runkeel.definitions.context import ToolError

_MAX_PAIRS_COMPARED = 10_000


def apply_edit(arguments: Arguments, before: ParsedArguments, edit: Json) -> ParsedArguments:
    """Return the arguments after an edit. Raises `ToolError` unless they are what was typed."""
    merge = _Merge(before, Shown(before.values, before.given, arguments.aliases))
    given, fresh = read_and_show(arguments, merge.given_for(edit, (), ()))
    kept = {at: value for at, value in merge.kept.items() if value_at(fresh.json, at) is not ABSENT}
    typed = {at: value for at, value in merge.typed.items() if at in fresh.leaves}
    _refuse_dropped_fields(merge.typed, fresh)
    _refuse_masks(given, fresh)
    _require_typed_values(arguments, given, fresh, typed)
    try:
        made = reproduce(arguments, given, fresh, with_values(fresh.json, kept))
    except NotReproducible as error:
        problem = "the tool's validation would change it, although the edit leaves it alone"
        raise BadArguments(f"{error.field}: {problem}") from None
    return as_parsed(given, made, fresh.defaults)


class _Merge:
    """Lays an edit over the JSON that was given, and notes what it kept and what was typed."""

    def __init__(self, before: ParsedArguments, shown: Shown) -> None:
        self._before = before
        self._unset = shown.unset
        self._leaves = shown.leaves
        self.kept: dict[Place, Any] = {}
        self.typed: dict[Place, Any] = {}

    def given_for(self, edit: Any, place: Place, origin: Place | None) -> Any:
        """Return the JSON to parse for a part of the edit, or `ABSENT` if that is to stay unset.

        `origin` is where that part was shown, if it was. An item of a list may have moved.
        """
        shown = ABSENT if origin is None else value_at(self._before.shown, origin)
        if origin is not None and shown is not ABSENT and digest(edit) == digest(shown):
            self.kept[place] = shown
            if origin in self._unset:
                return ABSENT
            if (given := value_at(self._before.given, origin)) is not ABSENT:
                return given
        else:
            self.typed[place] = edit

        if origin in self._leaves:  # Such as a set, whose items have no place of their own.
            return edit
        if isinstance(edit, dict):
            members = {
                name: self.given_for(each, (*place, name), _inside(origin, name))
                for name, each in edit.items()
            }
            return {name: each for name, each in members.items() if each is not ABSENT}
        if isinstance(edit, list):
            origins = _origins(edit, shown if isinstance(shown, list) else [])
            return [
                self.given_for(each, (*place, index), _inside(origin, origins.get(index)))
                for index, each in enumerate(edit)
            ]
        return edit


def _inside(origin: Place | None, step: str | int | None) -> Place | None:
    return None if origin is None or step is None else (*origin, step)


def _origins(edited: list[Any], shown: list[Any]) -> dict[int, int]:
    """Return the index in the shown list of each edited item that seems to come from it."""
    unused: dict[str, list[int]] = {}
    for index, item in enumerate(shown):
        unused.setdefault(digest(item), []).append(index)
    origins = {}
    for index, item in enumerate(edited):
        if equal := unused.get(digest(item)):
            origins[index] = equal.pop(equal.index(index) if index in equal else 0)

    changed = [index for index in range(len(edited)) if index not in origins]
    left = sorted(index for indexes in unused.values() for index in indexes)
    if len(changed) * len(left) > _MAX_PAIRS_COMPARED:
        return origins | dict(zip(changed, left, strict=False))
    pairs = [(index, origin) for index in changed for origin in left]
    for index, origin in sorted(
        pairs, key=lambda pair: -_likeness(edited[pair[0]], shown[pair[1]])
    ):
        if index not in origins and origin in left:
            origins[index] = origin
            left.remove(origin)
    return origins


def _likeness(edited: Any, shown: Any) -> int:
    if not isinstance(edited, dict) or not isinstance(shown, dict):
        return 0
    return sum(shown.get(name, ABSENT) == value for name, value in edited.items())


def _refuse_dropped_fields(typed: Iterable[Place], fresh: Shown) -> None:
    """Refuse a typo that a model's own `__init__` or validator hid from the tool's validator."""
    for place in typed:
        model = fresh.models.get(place[:-1])
        if model is None or value_at(fresh.json, place) is not ABSENT:
            continue
        if place[-1] not in type(model).model_fields:
            raise BadArguments(f"{dotted(place)}: unknown field")


def _refuse_masks(given: Json, fresh: Shown) -> None:
    for place, leaf in fresh.leaves.items():
        mask = str(leaf.value) if isinstance(leaf.value, SECRETS) else ""
        if mask and value_at(given, place) == mask:
            raise BadArguments(f"{dotted(place)}: give the secret, and not its mask")


def _require_typed_values(
    arguments: Arguments, given: Json, fresh: Shown, typed: dict[Place, Any]
) -> None:
    """Refuse an edit in which a validator does more to a typed value than tidy its spelling.

    If one turns dollars into cents, the approver saw cents and typed cents.
    """
    respelt = {}
    for place, value in typed.items():
        parsed, shown = fresh.leaves[place].value, value_at(fresh.json, place)
        if not isinstance(parsed, SECRETS) and digest(value) != digest(shown):
            if isinstance(parsed, int | float | Decimal) and _are_other_numbers(value, shown):
                raise _would_change(place)
            respelt[place] = shown
    if not respelt:
        return
    try:
        again = parse_and_show(arguments, with_values(given, respelt)).json
    except (ToolError, LookupError, TypeError, AttributeError):
        return  # Its shown form is not one that could be typed, so the two cannot be confused.
    for place, shown in respelt.items():
        if value_at(again, place) != shown:
            raise _would_change(place)


def _are_other_numbers(typed: Any, shown: Any) -> bool:
    try:
        return Decimal(str(typed)) != Decimal(str(shown))
    except InvalidOperation:
        return False


def _would_change(place: Place) -> BadArguments:
    problem = "the tool's validation would change this value, so it would not run as it was typed"
    return BadArguments(f"{dotted(place)}: {problem}")
