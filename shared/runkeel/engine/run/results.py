"""From what a tool returned to the text that the model is told."""

from typing import Any

from runkeel.core.jsontext import as_text
from runkeel.engine.run.result_data import DataWriter

# Far more than a model is shown, so that a generator which acts as it goes is run to its end.
_MOST_VALUES = 200_000


def result_text(value: Any, max_chars: int) -> str:
    """Return what the model is told of a result. It never raises: the call has already worked."""
    if isinstance(value, str):
        return shorten(value, max_chars)
    writer = DataWriter(max(max_chars, _MOST_VALUES))
    try:
        text = as_text(writer.write(value))
    except BaseException:  # Nothing is awaited, so it comes from the value's own code.
        return f"[The tool worked, but its {type(value).__name__} cannot be written as JSON.]"
    if writer.stopped_early:
        return f"{text[:max_chars]}\n[Cut: the rest of the result is left out.]"
    return shorten(text, max_chars)


def shorten(text: str, limit: int) -> str:
    """Return the text, cut to a limit with a mark that says how much is missing."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[Cut: {len(text) - limit} of {len(text)} characters are left out.]"
