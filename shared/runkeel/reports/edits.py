"""What an approver's edit changed in a call's arguments."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from runkeel.core.jsontext import ABSENT, Place, digest


class Change(NamedTuple):
    """One value that differs. `before` or `after` is `ABSENT` if it was added or removed."""

    place: Place
    before: Any
    after: Any

    @property
    def is_addition(self) -> bool:
        return self.before is ABSENT

    @property
    def is_removal(self) -> bool:
        return self.after is ABSENT


def changes_between(before: Any, after: Any, place: Place = ()) -> Iterator[Change]:
    """Yield the smallest parts in which two JSON values differ."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from changes_between(
                before.get(key, ABSENT), after.get(key, ABSENT), (*place, key)
            )
    elif isinstance(before, list) and isinstance(after, list):
        yield from _changes_in_list(before, after, place)
    elif before is ABSENT or after is ABSENT or digest(before) != digest(after):
        yield Change(place, before, after)


def _changes_in_list(before: list[Any], after: list[Any], place: Place) -> Iterator[Change]:
    """The items that both lists end with are set aside, so one new item is one change."""
    before, after = list(before), list(after)
    while before and after and digest(before[-1]) == digest(after[-1]):
        del before[-1], after[-1]
    for index, (old, new) in enumerate(zip_longest(before, after, fillvalue=ABSENT)):
        yield from changes_between(old, new, (*place, index))
