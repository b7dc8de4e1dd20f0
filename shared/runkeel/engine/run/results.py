"""From what a tool returned to the text that the model is told."""

from typing import Any

from pydantic_core import to_jsonable_python

from runkeel.core.jsontext import as_text


def result_text(value: Any, max_chars: int) -> str:
    return shorten(_as_json_text(value), max_chars)


def shorten(text: str, limit: int) -> str:
    """Return the text, cut to a limit with a mark that says how much is missing."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[Cut: {len(text) - limit} of {len(text)} characters are left out.]"


def _as_json_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    try:
        return as_text(
            to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", fallback=str)
        )
    except Exception:
        try:
            return as_text(value)  # pydantic refuses a lone surrogate in a key.
        except Exception:
            return f"[The tool worked, but its {type(value).__name__} cannot be written as JSON.]"
