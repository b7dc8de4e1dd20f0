"""Which characters of a text could deceive its reader. Terminals and pages both ask here.

A character is hidden if it draws nothing, passes for a plain space, or reorders others. Some of
those are part of ordinary writing, such as the joiner inside an emoji. They are let through only
one at a time, and only between the characters that call for them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import regex

# The last three are called symbols, yet they draw nothing.
_SUSPECT = r"[[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc\U0001d159]--[\t\n\x20]]"

_EMOJI = r"[\p{Emoji}--\p{ASCII}]"
_PICTURE = r"[\p{Extended_Pictographic}&&\p{Emoji}]"
_FIXED_SPACE = r"[\u00a0\u2009\u202f]"
# A quote is left out, so that a space at either end of a value is also found in the value's JSON.
_INK = r'[\p{L}\p{M}\p{N}\p{P}\p{S}--["\p{Default_Ignorable_Code_Point}]]'
_JOINS_NEXT = r"\p{Joining_Type=D}\p{Mn}{0,3}"
_JOINS_PREVIOUS = r"[\p{Joining_Type=D}\p{Joining_Type=R}]"
_EAST_ASIAN = r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}]"


def _tags(region: str) -> str:
    """Return the invisible letters that follow a black flag to make it a region's."""
    return "".join(chr(0xE0000 + ord(letter)) for letter in f"{region}\x7f")


_ORDINARY = (
    # An emoji's style, a keycap, and the joiner in a family or a profession.
    rf"(?<={_EMOJI})[\ufe0e\ufe0f]",
    r"(?<=[0-9#*])\ufe0f(?=\u20e3)",
    rf"(?<={_PICTURE}[\ufe0f\p{{Emoji_Modifier}}]?)\u200d(?={_PICTURE})",
    # Only three such flags are drawn. Any other tags would be a message that nobody sees.
    *(rf"(?<=\U0001f3f4){_tags(region)}" for region in ("gbeng", "gbsct", "gbwls")),
    # French spacing: « Oui ! », M. Dupont, n° 5, 10 000 €.
    rf"(?<={_INK}){_FIXED_SPACE}(?=[;:!?»\u203a%\u2013—\p{{Sc}}\d])",
    rf"(?<=[«\u2039\u2013—.°§\p{{Sc}}\d]|\bM(?:me|lle)s?){_FIXED_SPACE}(?={_INK})",
    # Persian and Indic joiners, where they change how the letters around them are drawn.
    rf"(?<={_JOINS_NEXT})\u200c(?={_JOINS_PREVIOUS})",
    rf"(?<={_JOINS_NEXT})\u200d(?=[.\x20])",
    r"(?<=\p{Canonical_Combining_Class=Virama})[\u200c\u200d]",
    # Arabic signs that are drawn around a number, and the wide space of Chinese and Japanese.
    r"\p{Prepended_Concatenation_Mark}",
    rf"(?<={_EAST_ASIAN})\u3000(?={_EAST_ASIAN})",
)
_HIDDEN_OR_ORDINARY = rf"(?={_SUSPECT})(?:{'|'.join(_ORDINARY)}|(?P<hidden>.))"
_ANY_SUSPECT = regex.compile(_SUSPECT, regex.VERSION1)


class Piece(NamedTuple):
    """A stretch of text that can be shown as it is, or one hidden character."""

    text: str
    is_hidden: bool


def pieces_of(text: str) -> Iterator[Piece]:
    """Split a text at its hidden characters. Tabs and newlines are not hidden."""
    start = 0
    if _ANY_SUSPECT.search(text):  # Most text has none, and the full pattern is slow to compile.
        for match in regex.finditer(_HIDDEN_OR_ORDINARY, text, regex.VERSION1):
            if match["hidden"]:
                yield Piece(text[start : match.start()], is_hidden=False)
                yield Piece(match["hidden"], is_hidden=True)
                start = match.end()
    yield Piece(text[start:], is_hidden=False)
