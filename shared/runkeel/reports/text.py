"""How values are written for a person, on a terminal or a page."""

import json
from collections.abc import Callable
from typing import Any

from runkeel.reports.hidden import pieces_of

_SECONDS_IN_UNIT = {"d": 86400, "h": 3600, "min": 60, "s": 1}


def replace_hidden(text: str, replacement: Callable[[str], str]) -> str:
    """Replace each character that could hide, move or reorder others. Tabs and newlines stay."""
    return "".join(replacement(part) if is_hidden else part for part, is_hidden in pieces_of(text))


def escape_hidden(text: str) -> str:
    """Return the text with a JSON escape in place of each hidden character."""
    return replace_hidden(text, _json_escape)


def _json_escape(character: str) -> str:
    # `json.dumps` may leave DEL as it is.
    return "\\u007f" if character == "\x7f" else json.dumps(character)[1:-1]


def visible_json(value: Any, indent: int | None = None) -> str:
    """Return JSON in which every character can be seen, and which reads back as the same value."""
    return escape_hidden(json.dumps(value, ensure_ascii=False, indent=indent))


def text_or_json(value: Any) -> str:
    """Return text as it is, and anything else as JSON. Hidden characters are not yet replaced."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def utc(timestamp: str) -> str:
    """Return an RFC 3339 time in UTC as `2030-01-31 09:00:00 UTC`."""
    return f"{timestamp[:10]} {time_of_day(timestamp)} UTC"


def time_of_day(timestamp: str) -> str:
    """Return the `09:00:00` of an RFC 3339 time."""
    return timestamp[11:19]


def duration(seconds: float) -> str:
    """Return a length of time as `250 ms`, `1.5 s` or `2 h 5 min`."""
    if seconds < 0.9995:  # Anything more would be rounded to 1000 ms.
        return f"{max(seconds, 0) * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    return _in_largest_units(seconds, how_many=2)


def relative(seconds: float) -> str:
    """Describe a time that is this far in the future or, if negative, in the past."""
    if abs(seconds) < 60:
        return "in under a minute" if seconds > 1 else "just now"
    if seconds > 0:
        return f"in {_in_largest_units(seconds, how_many=2)}"
    return f"{_in_largest_units(-seconds, how_many=1)} ago"


def _in_largest_units(seconds: float, how_many: int) -> str:
    units = [(name, size) for name, size in _SECONDS_IN_UNIT.items() if size <= seconds]
    parts = []
    for name, size in units[:how_many]:
        count, seconds = divmod(seconds, size)
        if count:
            parts.append(f"{count:.0f} {name}")
    return " ".join(parts)
