"""Which characters are marked for a reader, on a terminal and on a page."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runkeel.reports.hidden import pieces_of
from runkeel.reports.text import escape_hidden, visible_json
from runkeel_console.text import visible

ORDINARY = {
    "a heart": "Thanks \u2764\ufe0f",
    "a keycap": "1\ufe0f\u20e3",
    "a family": "\U0001f468\u200d\U0001f469\u200d\U0001f467",
    "a skin tone and a profession": "\U0001f469\U0001f3fd\u200d\u2695\ufe0f",
    "the rainbow flag": "\U0001f3f3\ufe0f\u200d\U0001f308",
    "a country's flag": "\U0001f1eb\U0001f1f7",
    "Wales": "\U0001f3f4\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f",
    "an emoji that is newer than Python": "\U0001fa77",
    "French": "«\u00a0Prêt\u202f?\u00a0» M.\u00a0Roy, Mme\u00a0Roy\u00a0: 10\u202f000\u00a0€",
    "a unit": "n°\u00a05, 3\u00a0kg, 9:30\u202fAM",
    "Persian": "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645 \u0647\u200d.\u0634",
    "Hindi": "\u0915\u094d\u200d\u0937",
    "Japanese": "山田\u3000太郎",
}
# Each with the characters that must be marked in it.
DECEIVING = [
    ("pay\u202egnp.exe", "\u202e"),
    ("\u0633\u200f12\u2067", "\u200f\u2067"),
    ("ad\u200dmin\u200c\u200b\u00ad\u2060\ufeff", "\u200d\u200c\u200b\u00ad\u2060\ufeff"),
    ("admin\ufe0f 1\ufe0f0", "\ufe0f\ufe0f"),
    ("\u2764\ufe0f\ufe0f\ufe01\U000e0100", "\ufe0f\ufe01\U000e0100"),
    ("\U0001f468\u200d\u200d\U0001f469\u200d", "\u200d\u200d\u200d"),
    ("\U0001f3f4\U000e0068\U000e0069\U000e007f", "\U000e0068\U000e0069\U000e007f"),
    (ORDINARY["Wales"] + "\U000e0041", "\U000e0041"),
    ("rm\u00a0-rf a\u00a0b", "\u00a0\u00a0"),
    ("\u00a05\u00a0", "\u00a0\u00a0"),
    ("5\u00a0\u00a0€", "\u00a0\u00a0"),
    ("\u0631\u200c\u0648 \u06cc\u200c\u200c\u062e", "\u200c\u200c\u200c"),
    ("\u3164\u2800\x00\r\x1b\x7f\x9b\u2028\ud800\ue000", None),
]


@pytest.mark.parametrize("text", ORDINARY.values(), ids=ORDINARY)
def test_ordinary_writing_is_left_as_it_is(text):
    assert escape_hidden(text) == visible(text) == text


@pytest.mark.parametrize(("text", "marked"), DECEIVING, ids=range(len(DECEIVING)))
def test_what_could_deceive_is_marked(text, marked):
    hidden = "".join(piece.text for piece in pieces_of(text) if piece.is_hidden)
    assert hidden == (marked or text)
    assert visible(text).count("<mark ") == visible_json(text).count("\\") - pairs_in(hidden)


def pairs_in(text):
    """Count the characters that JSON writes as two escapes."""
    return sum(ord(character) > 0xFFFF for character in text)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(alphabet="".join(ORDINARY.values()) + '\n"\\\u202e'))
def test_no_character_is_lost(text):
    assert "".join(piece.text for piece in pieces_of(text)) == text
    assert json.loads(visible_json(text)) == text
