"""Finding the parts of a reply's text in which markup is only shown: code and quotations."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

_FENCE = re.compile(
    r"^[ \t]*+(?:`{3,}+|~{3,}+)(?P<language>[\w-]*)|(?<![`~])(?:`{3,}+|~{3,}+)[ \t]*+$",
    re.MULTILINE,
)
_INLINE = re.compile(r"`[^`\n]{1,500}`|^[ \t]*> .*", re.MULTILINE)


class Fence(NamedTuple):
    """A fenced block of code. `start` and `end` include the fences."""

    start: int
    end: int
    language: str
    code: str


class Quotations:
    """The fenced blocks, inline code and block quotes of a Markdown text."""

    def __init__(self, text: str) -> None:
        self.fences = list(_fences(text))
        self._fenced = [(fence.start, fence.end) for fence in self.fences]
        self._inline = [found.span() for found in _INLINE.finditer(text)]

    def hold(self, position: int) -> bool:
        """Return whether a position of the text lies in one of them."""
        return _is_within(self._fenced, position) or _is_within(self._inline, position)


def is_json(text: str) -> bool:
    """Return whether all of a text is JSON, in whose strings any markup is only data."""
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def _fences(text: str) -> Iterator[Fence]:
    marks = _FENCE.finditer(text)
    for opening, closing in zip(marks, marks, strict=False):
        code = text[opening.end() : closing.start()]
        yield Fence(opening.start(), closing.end(), opening["language"] or "", code.strip())


def _is_within(spans: list[tuple[int, int]], position: int) -> bool:
    after = bisect_right(spans, position, key=lambda span: span[0])
    return after > 0 and position < spans[after - 1][1]
