"""Whether the values that an approver typed are the ones that the tool would get.

A validator may tidy a value's spelling. If it clamps the value, fills it in, or puts back what the
approver took out, then nobody has approved the result.
"""

from collections.abc import Set
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

from pydantic import TypeAdapter

from runkeel.core.jsontext import ABSENT, Json, Place, digest, dotted, dumps, value_at, with_values
from runkeel.definitions.arguments.base import Arguments, BadArguments
from runkeel.definitions.arguments.reading import parse_and_show
from runkeel.definitions.arguments.showing import SECRETS, Shown, name_in_schema
from runkeel.definitions.context import ToolError


def require_typed_values(
    arguments: Arguments, given: Json, fresh: Shown, typed: dict[Place, Any]
) -> None:
    """Raise `BadArguments` if a validator does more to a typed value than tidy its spelling."""
    for place, value in typed.items():
        shown_at = _as_shown(place, fresh)
        shown, leaf = value_at(fresh.json, shown_at), fresh.leaves.get(shown_at)
        if shown is ABSENT or (leaf and isinstance(leaf.value, SECRETS)):
            continue
        if value is None:
            runs_as_typed = shown is None
        elif leaf is None:  # What it holds has places of its own.
            are_lists = isinstance(value, list) and isinstance(shown, list)
            runs_as_typed = not are_lists or len(value) == len(shown)
        else:
            runs_as_typed = digest(value) == digest(shown) or _is_only_respelt(
                arguments, given, place, value, leaf.value, shown
            )
        if not runs_as_typed:
            problem = "the tool's validation would change this value, so it would not run as it was"
            raise BadArguments(f"{dotted(place)}: {problem} typed, but as {dumps(shown)[:200]}")


def _as_shown(place: Place, fresh: Shown) -> Place:
    """Return where a place is shown. An edit may use a field's own name in place of its alias."""
    shown_at: Place = ()
    for step in place:
        model = fresh.models.get(shown_at)
        if model is not None and value_at(fresh.json, (*shown_at, step)) is ABSENT:
            step = name_in_schema(str(step), type(model).model_fields.get(str(step)))
        shown_at = (*shown_at, step)
    return shown_at


def _is_only_respelt(
    arguments: Arguments, given: Json, place: Place, typed: Any, parsed: Any, shown: Any
) -> bool:
    if isinstance(parsed, int | float | Decimal):
        with suppress(InvalidOperation):  # If dollars become cents, the approver typed cents.
            return Decimal(str(typed)) == Decimal(str(shown))
    if _reads_as(typed, parsed) or _loosely(typed, parsed) == _loosely(shown, parsed):
        return True
    try:
        parse_and_show(arguments, with_values(given, {place: shown}))
    except (ToolError, LookupError, TypeError, AttributeError):
        return True  # Its shown form is not one that could be typed, so the two cannot be confused.
    return False


def _reads_as(typed: Any, parsed: Any) -> bool:
    """Return whether the bare type reads the JSON as that value, such as an instant in any zone."""
    try:
        return bool(TypeAdapter(type(parsed)).validate_json(dumps(typed)) == parsed)
    except Exception:  # pydantic has no schema for the type, or the JSON is not of that type.
        return False


def _loosely(value: Any, parsed: Any) -> object:
    """Return JSON in a form that ignores case, white space, and the order of a set."""
    if isinstance(parsed, Set) and isinstance(value, list):
        return {_loosely(item, None) for item in value}
    text = value if isinstance(value, str) else dumps(value)
    return "".join(text.casefold().split())
