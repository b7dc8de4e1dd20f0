"""A program written against a release keeps working."""

import pytest

from runkeel.core.entries import CANCELLING_CODES
from runkeel.worker.metrics import FAILURE_CODES
from tests.compatibility import error_codes, surface
from tests.compatibility.items import Item, breakages, flatten


@pytest.fixture(scope="module")
def current():
    return surface.current()


def test_nothing_that_was_promised_is_removed_or_changed(current):
    assert breakages(surface.recorded(), current) == []


def test_every_addition_is_recorded(current):
    recorded = surface.recorded()
    unrecorded = [path for path in current if recorded.get(path) != current[path]]
    assert unrecorded == [], "to promise these for good: python -m tests.compatibility.surface"


def test_the_documented_error_codes_are_those_that_the_source_uses():
    assert error_codes.codes_of_runs() == error_codes.OF_RUNS.keys()
    assert error_codes.codes_of_commands() == error_codes.OF_COMMANDS.keys()
    assert {*FAILURE_CODES, *CANCELLING_CODES} == error_codes.OF_RUNS.keys()


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ({}, None, "is gone"),
        (None, {}, None),
        (None, {"required": True}, "is new, and required"),
        (None, {"required": True, "given": False}, None),
        ({}, {"required": True}, "is now required"),
        ({"required": True}, {"default": "1"}, None),
        ({"default": "1"}, {"default": "2"}, "was 1, and is 2"),
        ({"fixed": "position 1"}, {}, "was position 1, and is None"),
        ({"types": ["str"]}, {"types": ["str", "int"]}, None),
        ({"types": ["str"]}, {"types": ["Any"]}, None),
        ({"types": ["str", "int"]}, {"types": ["str"]}, "no longer takes int"),
        ({"given": False, "required": True}, {"given": False}, "may now be missing"),
        ({"given": False}, {"given": False, "types": ["null"]}, "may now be null"),
        ({"given": False}, {"given": False, "types": ['"paused"']}, None),
    ],
)
def test_a_change_is_told_from_a_breakage(old, new, broken):
    def function_with(parameter):
        return flatten([Item("f", parts=[] if parameter is None else [Item("x", **parameter)])])

    found = breakages(function_with(old), function_with(new))
    assert found == ([f"f > x: {broken}"] if broken else [])
