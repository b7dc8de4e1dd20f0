"""How values are written for a person, on a terminal or a page."""

import json
import re
from collections.abc import Callable
from typing import Any

_UNUSUAL = re.compile(r"[^\t\n -~]")
# Unicode calls these letters, marks or symbols, yet they draw nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    "\U0001d159\U000e0100-\U000e01ef]"
)
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def respell(text: str, spell: Callable[[str], str]) -> str:
    """Replace each character that could hide, move or reorder others. Tabs and newlines stay."""

    def one(found: re.Match[str]) -> str:
        hides = not found[0].isprintable() or _BLANK.match(found[0])
        return spell(found[0]) if hides else found[0]

    return _UNUSUAL.sub(one, text)


def json_escape(character: str) -> str:
    return "\\u007f" if character == "\x7f" else json.dumps(character)[1:-1]


def json_source(value: Any, indent: int | None = None) -> str:
    """JSON in which every character can be seen, and which reads back as the same value."""
    return respell(json.dumps(value, ensure_ascii=False, indent=indent), json_escape)


def in_full(value: Any) -> str:
    """Text as it is, and anything else as JSON. Whoever shows it still has to `respell` it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def utc(timestamp: str) -> str:
    return f"{timestamp[:10]} {timestamp[11:19]} UTC"


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 60 else _coarse(seconds, units=2)


def relative(seconds: float) -> str:
    """A time that is this far in the future, or if negative in the past."""
    if abs(seconds) < 60:
        return "in under a minute" if seconds > 1 else "just now"
    return f"in {_coarse(seconds, 2)}" if seconds > 0 else f"{_coarse(-seconds, 1)} ago"


def _coarse(seconds: float, units: int) -> str:
    first = next(index for index, (_, size) in enumerate(_UNITS) if seconds >= size)
    parts = []
    for name, size in _UNITS[first : first + units]:
        count, seconds = divmod(seconds, size)
        if count:
            parts.append(f"{count:.0f} {name}")
    return " ".join(parts)
