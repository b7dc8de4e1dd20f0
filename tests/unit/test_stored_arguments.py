"""Arguments that an earlier release or an earlier deploy stored still reach their tool."""

from uuid import uuid4

import pytest
from pydantic import (
    SecretStr,
)

from runkeel import ToolError, tool
from runkeel.definitions.arguments.reading import read
from runkeel.definitions.arguments.released import as_released, restore_released
from runkeel.definitions.arguments.restoring import restore
from tests.unit.argument_types import Cash, Cents, after, taking

# The type, what the model wrote, and what release 0.1.0 stored for it.
RELEASED = [
    (Cents, 9, 9),
    (SecretStr, "hunter2", "hunter2"),
    (set[str], ["b", "a"], ["a", "b"]),
    (Cash, {"kind": "cash"}, {"kind": "cash", "amount": "0"}),
    (Cash, {"kind": "cash", "amount": 1.5, "dropped": 1}, {"kind": "cash", "amount": "1.5"}),
]


@pytest.mark.parametrize(("hint", "written", "kept"), RELEASED)
def test_what_release_0_1_0_stored_still_matches_and_runs(hint, written, kept):
    arguments, written, kept = taking(hint), {"value": written}, {"value": kept}
    assert as_released(arguments, {"properties": written}, written) == kept
    values = restore_released(arguments, written, kept).values
    assert values == arguments.parse(written, lenient=True)


def test_what_release_0_1_0_stored_unvalidated_still_goes_through_its_validator():
    arguments = taking(after(str, lambda password: f"salted with {uuid4()}"))
    for stored_as_written in ("hunter2", "an approver's edit"):
        restored = restore_released(arguments, {"value": "hunter2"}, {"value": stored_as_written})
        assert restored.values["value"].startswith("salted")


def test_a_deployed_validator_that_never_repeats_itself_is_not_skipped():
    first = read(taking(str), {"value": "hunter2"})
    deployed = taking(after(str, lambda password: f"salted with {uuid4()}"))
    with pytest.raises(ToolError, match="no longer gives value"):
        restore(deployed, first.given, first.shown)


def test_a_call_that_release_0_1_0_validated_keeps_its_unset_fields_and_its_edit():
    @tool
    def file(cash: Cash, cents: int, labels: list[str] = None): ...  # noqa: RUF013

    written = {"cash": {"kind": "cash"}, "cents": 9}
    edited = {"cash": {"kind": "cash", "amount": "0"}, "cents": 5, "labels": None}
    values = restore_released(file.arguments, written, edited).values
    assert (values["cash"].model_fields_set, values["cents"], values["labels"]) == (
        {"kind"},
        5,
        None,
    )
