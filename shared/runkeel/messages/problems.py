"""Validation errors as one readable line."""

from pydantic import ValidationError

_SHOWN = 8
_PLAINER = {
    "extra_forbidden": "unknown field",
    "unexpected_keyword_argument": "unknown field",
    "missing": "required",
    "missing_keyword_only_argument": "required",
}


def describe(error: ValidationError) -> str:
    """Return each field with its problem. No value is repeated: it may be huge or secret."""
    problems = []
    for found in error.errors(include_url=False, include_input=False)[:_SHOWN]:
        place = ".".join(str(part)[:80] for part in found["loc"])
        cause = _PLAINER.get(found["type"], found["msg"].removeprefix("Value error, "))
        problems.append(f"{place}: {cause[:300]}" if place else cause[:300])
    more = error.error_count() - _SHOWN
    return "; ".join(problems) + (f"; and {more} more" if more > 0 else "")
