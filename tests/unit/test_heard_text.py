"""What the console shows of a reply whose live messages it has only in part."""

import pytest

from runkeel.messages.live import TextDelta
from runkeel_console.pages.live_reply import MOST_CHARACTERS, HeardText


@pytest.mark.parametrize(
    ("deltas", "shown"),
    [
        ([(1, 1, 0, "ab"), (1, 1, 2, "cd")], "abcd"),
        ([(1, 1, 0, "ab"), (1, 1, 0, "ab"), (1, 1, 1, "bc"), (1, 1, 0, "a")], "abc"),
        ([(1, 1, 2, "cd"), (1, 1, 6, "gh")], "…cd…gh"),
        ([(1, 1, 0, "withdrawn"), (1, 2, 0, ""), (1, 1, 9, "late")], ""),
        ([(1, 3, 0, "ab"), (2, 1, 0, "next"), (1, 3, 2, "late")], "next"),
        ([(1, 1, 0, "a" * MOST_CHARACTERS + "z")], "…" + "a" * (MOST_CHARACTERS - 1) + "z"),
    ],
    ids=["whole", "repeats", "gaps", "withdrawn", "next step", "long"],
)
def test_gaps_are_marked_and_stale_text_is_dropped(deltas, shown):
    heard = HeardText()
    for step, attempt, offset, text in deltas:
        place = {"step": step, "attempt": attempt, "offset": offset}
        heard.add(TextDelta(tenant="t", run_id="r", text=text, **place))
    assert heard.text == shown
