"""An approver's edit, which is written in the shown form of the arguments.

What the approver left alone is taken from the JSON that was given. So it stays unset if it was,
a secret is not replaced by its mask, and no validator is run on its own result.
"""

from collections.abc import Iterable
from typing import Any

from runkeel.core.jsontext import ABSENT, Json, Place, digest, dotted, value_at, with_values
from runkeel.definitions.arguments.base import Arguments, BadArguments, ParsedArguments
from runkeel.definitions.arguments.reading import as_parsed, read_and_show
from runkeel.definitions.arguments.restoring import NotReproducible, in_order_of, reproduce
from runkeel.definitions.arguments.showing import SECRETS, Shown
from runkeel.definitions.arguments.typed_values import require_typed_values

_MAX_PAIRS_COMPARED = 10_000


def apply_edit(arguments: Arguments, before: ParsedArguments, edit: Json) -> ParsedArguments:
    """Return the arguments after an edit. Raises `ToolError` unless they are what was typed."""
    shown_before = Shown(before.values, before.given, arguments.aliases)
    merge = _Merge(before, shown_before)
    given, fresh = read_and_show(arguments, merge.given_for(edit, (), ()))
    fresh = in_order_of(edit, arguments, given, fresh)
    kept = {at: value for at, value in merge.kept.items() if value_at(fresh.json, at) is not ABSENT}
    _refuse_dropped_fields(merge.typed, fresh)
    _refuse_masks(given, fresh)
    require_typed_values(arguments, given, fresh, merge.typed)
    try:
        made = reproduce(arguments, given, fresh, with_values(fresh.json, kept))
    except NotReproducible as error:
        problem = "the tool's validation would change it, although the edit leaves it alone"
        raise BadArguments(f"{error.field}: {problem}") from None
    _refuse_swapped_secrets(merge.origins, shown_before, made)
    return as_parsed(given, made, fresh.defaults)


class _Merge:
    """Lays an edit over the JSON that was given, and notes what it kept and what was typed."""

    def __init__(self, before: ParsedArguments, shown: Shown) -> None:
        self._before = before
        self._unset = shown.unset
        self._leaves = shown.leaves
        self.kept: dict[Place, Any] = {}
        self.origins: dict[Place, Place] = {}  # Where each part that is kept was shown.
        self.typed: dict[Place, Any] = {}

    def given_for(self, edit: Any, place: Place, origin: Place | None) -> Any:
        """Return the JSON to parse for a part of the edit, or `ABSENT` if that is to stay unset.

        `origin` is where that part was shown, if it was. An item of a list may have moved.
        """
        shown = ABSENT if origin is None else value_at(self._before.shown, origin)
        if origin is not None and shown is not ABSENT and digest(edit) == digest(shown):
            self.kept[place], self.origins[place] = shown, origin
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
            if origin is not None and _was_rearranged(value_at(self._before.given, origin), shown):
                origin = None  # Its items were shown as they were given, but at other indexes.
            origins = _origins(edit, shown if isinstance(shown, list) else [])
            return [
                self.given_for(each, (*place, index), _inside(origin, origins.get(index)))
                for index, each in enumerate(edit)
            ]
        return edit


def _inside(origin: Place | None, step: str | int | None) -> Place | None:
    return None if origin is None or step is None else (*origin, step)


def _was_rearranged(given: Any, shown: Any) -> bool:
    if not isinstance(given, list) or not isinstance(shown, list) or given == shown:
        return False
    return set(map(digest, given)) == set(map(digest, shown))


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


def _refuse_swapped_secrets(origins: dict[Place, Place], before: Shown, made: Shown) -> None:
    """Refuse an edit that gives an item the secret of another, which the masks would hide.

    An item is taken from its own index in the JSON that was given, but a validator may have sorted
    or filtered the list.
    """
    earlier = [leaf.value for leaf in before.leaves.values() if isinstance(leaf.value, SECRETS)]
    for place, leaf in made.leaves.items():
        if not isinstance(leaf.value, SECRETS) or leaf.value not in earlier:
            continue
        for end in range(len(place) + 1):
            if (origin := origins.get(place[:end])) is not None:
                own = before.leaves.get((*origin, *place[end:]))
                if own and own.value != leaf.value:
                    problem = "the tool's validation moves this list's items: give the secret too"
                    raise BadArguments(f"{dotted(place)}: {problem}")
