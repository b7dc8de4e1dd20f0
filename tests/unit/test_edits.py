"""Which values an edit is said to have changed."""

import copy
import random

import pytest

from runkeel.core.jsontext import ABSENT
from runkeel.reports.edits import Change, changes_between


@pytest.mark.parametrize(
    ("before", "after", "changes"),
    [
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, []),
        ({"a": 1}, {"a": True}, [Change(("a",), 1, True)]),
        ({"a": None}, {}, [Change(("a",), None, ABSENT)]),
        ([1, 2, 3], [1, 9, 2, 3], [Change((1,), ABSENT, 9)]),
        ([1, 2, 3], [2, 3], [Change((0,), 1, ABSENT)]),
    ],
)
def test_only_what_differs_is_a_change(before, after, changes):
    assert list(changes_between(before, after)) == changes


def random_value(dice, depth):
    if depth == 0:
        return dice.randrange(3)
    items = [random_value(dice, depth - 1) for _ in range(dice.randint(1, 4))]
    return items if dice.random() < 0.5 else {f"k{index}": each for index, each in enumerate(items)}


def test_one_changed_value_is_found_wherever_it_is():
    dice = random.Random(1)
    for _ in range(200):
        before = random_value(dice, depth=3)
        part = after = copy.deepcopy(before)
        place = []
        for _ in range(3):
            holder = part
            place.append(
                dice.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            )
            part = holder[place[-1]]
        holder[place[-1]] = "new"
        assert list(changes_between(before, after)) == [Change(tuple(place), part, "new")]
