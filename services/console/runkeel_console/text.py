"""How values are written on a page. Text from outside never hides or reorders anything."""

import unicodedata
from datetime import datetime
from decimal import Decimal
from typing import Any

from markupsafe import Markup, escape

from runkeel.core import jsontext
from runkeel.reports.text import in_full, respell


def has_hidden(value: Any) -> bool:
    if isinstance(value, dict):
        return any(has_hidden(key) or has_hidden(item) for key, item in value.items())
    if isinstance(value, list):
        return any(map(has_hidden, value))
    return isinstance(value, str) and spelled(value) != value


def is_ambiguous(value: Any) -> bool:
    """Whether text needs its quotes, or "10" would be taken for 10 and a space be missed."""
    if not isinstance(value, str):
        return False
    try:
        jsontext.parse(value)
    except ValueError:
        return not value or value != value.strip()
    return True


def spelled(value: Any) -> Any:
    """Applied to all that a template prints, so it also holds in titles and attributes."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return respell(value, lambda character: f"[U+{ord(character):04X}]")


def visible(value: Any) -> Markup:
    """Text, or JSON, with a marked label in place of each hidden character."""

    def label(character: str) -> str:
        name = unicodedata.name(character, "control or unassigned character").lower()
        return f'<mark title="{name}">U+{ord(character):04X}</mark>'

    return Markup(respell(str(escape(in_full(value))), label))


def money(usd: str | Decimal | None) -> str:
    if usd is None:
        return "no price"
    amount = Decimal(usd)
    if 0 < amount < Decimal("0.0001"):
        return "<$0.0001"
    return f"${amount:,.2f}" if amount >= 1 or amount == round(amount, 2) else f"${amount:.4f}"


def seconds_between(start: str, end: str) -> float:
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()


def opening(text: str) -> str:
    """As much of a long text as is shown before it is unfolded."""
    return "\n".join(text[:400].split("\n")[:8])
