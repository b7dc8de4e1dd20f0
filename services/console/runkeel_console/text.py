"""How values are written on a page. Text from outside never hides or reorders anything."""

import unicodedata
from datetime import datetime
from decimal import Decimal
from typing import Any

from markupsafe import Markup, escape

from runkeel.core import jsontext
from runkeel.reports.hidden import pieces_of
from runkeel.reports.text import replace_hidden, text_or_json

_PREVIEW_CHARACTERS = 400
_PREVIEW_LINES = 8


def has_hidden(value: Any) -> bool:
    """Return whether any text in a JSON value, or any key, has a hidden character."""
    if isinstance(value, dict):
        return any(has_hidden(key) or has_hidden(item) for key, item in value.items())
    if isinstance(value, list):
        return any(map(has_hidden, value))
    return isinstance(value, str) and hidden_as_codes(value) != value


def is_ambiguous(value: Any) -> bool:
    """Return whether text needs quotes, so that "10" is not taken for 10 nor a space missed."""
    if not isinstance(value, str):
        return False
    try:
        jsontext.parse(value)
    except ValueError:
        return not value or value != value.strip()
    return True


def hidden_as_codes(value: Any) -> Any:
    """Write each hidden character of a text as its code.

    Everything that a template prints passes through here, in titles and attributes too.
    """
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return replace_hidden(value, lambda character: f"[U+{ord(character):04X}]")


def as_typed(text: str) -> Markup:
    """Return text for an input, which must send back exactly what it was given."""
    return escape(text)


def visible(value: Any) -> Markup:
    """Return text, or JSON, with a highlighted code in place of each hidden character."""

    def marked(character: str) -> Markup:
        name = unicodedata.name(character, "control or unassigned character").lower()
        return Markup('<mark title="{}">U+{:04X}</mark>').format(name, ord(character))

    pieces = pieces_of(text_or_json(value))
    return Markup().join(marked(text) if is_hidden else text for text, is_hidden in pieces)


def needs_four_places(usd: str | Decimal | None) -> bool:
    """Return whether an amount is under a dollar, and no whole number of cents."""
    amount = Decimal(usd or 0)
    return amount < 1 and amount != round(amount, 2)


def money(usd: str | Decimal | None, four_places: bool = False) -> str:
    """Return an amount to the cent, or to four places if it or its column needs them."""
    if usd is None:
        return "no price"
    amount = Decimal(usd)
    if 0 < amount < Decimal("0.0001"):
        return "<$0.0001"
    return f"${amount:,.4f}" if four_places or needs_four_places(amount) else f"${amount:,.2f}"


def long_date(timestamp: str) -> str:
    """Return the day of an RFC 3339 time as `Thursday, 31 January 2030`."""
    day = datetime.fromisoformat(timestamp)
    return f"{day:%A}, {day.day} {day:%B %Y}"


def seconds_between(start: str, end: str) -> float:
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()


def preview(text: str) -> str:
    """Return as much of a long text as is shown before it is unfolded."""
    return "\n".join(text[:_PREVIEW_CHARACTERS].split("\n")[:_PREVIEW_LINES])
