"""From what a tool returned to the text that the model is told."""

import inspect
import math
from dataclasses import replace
from typing import Any, NamedTuple

from runkeel import unexpected
from runkeel.core.jsontext import Json, as_text
from runkeel.definitions.context import Hook, ToolContext
from runkeel.definitions.later import Deferred, Sleep
from runkeel.engine.run.result_data import DataWriter
from runkeel.engine.threads import users_code

# Far more than a model is shown, so that a generator which acts as it goes is run to its end.
_MOST_VALUES = 200_000
# Of an answer, a resolved or completed result, or a child's output.
MAX_GIVEN_RESULT_CHARS = 200_000


class _Written(NamedTuple):
    """A result that has been read, and the text for the model that came of it."""

    text: str


def result_text(value: Any, max_chars: int) -> str:
    """Return what the model is told of a result. It never raises: the call has already worked."""
    return _text(value, max_chars, DataWriter(max(max_chars, _MOST_VALUES)))


def read_result(value: Any, max_chars: int, deadline: float = math.inf) -> str:
    """Return `result_text`, or raise what an iterator in the result raises.

    A tool that returns a generator or a `map` has not done its work until that has been read.
    """
    writer = DataWriter(max(max_chars, _MOST_VALUES), deadline)
    text = _text(value, max_chars, writer)
    if writer.iterator_error:
        with users_code():
            raise writer.iterator_error
    return text


def reading_its_result(function: Hook, max_chars: int) -> Hook:
    """Return a plain function that also reads its result, and so does that in its own thread."""
    if inspect.iscoroutinefunction(function):
        return function

    def call_and_read(ctx: ToolContext, args: Json) -> Any:
        value = function(ctx, args)
        if inspect.isawaitable(value) or isinstance(value, Deferred):
            return value
        written = _Written(read_result(value, max_chars))
        return replace(value, result=written) if isinstance(value, Sleep) else written

    return call_and_read


def _text(value: Any, max_chars: int, writer: DataWriter) -> str:
    if isinstance(value, Deferred):  # Only a `simulate` hook gets this far with it.
        return "[The job was started. Assume it worked.]"
    if isinstance(value, Sleep):
        value = value.result
    if isinstance(value, _Written):
        return value.text
    if isinstance(value, str):
        return shorten(value, max_chars)
    try:
        text = as_text(writer.write(value))
    except BaseException as error:  # Nothing is awaited, so it comes from the value's own code.
        if writer.iterator_error is None:  # That one is the tool's own exception.
            unexpected.report("a tool's result could not be written", error, hook="result")
        return f"[The tool worked, but its {type(value).__name__} cannot be written as JSON.]"
    if writer.stopped_early:
        return f"{text[:max_chars]}\n[Cut: the rest of the result is left out.]"
    return shorten(text, max_chars)


def shorten(text: str, limit: int) -> str:
    """Return the text, cut to a limit with a mark that says how much is missing."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[Cut: {len(text) - limit} of {len(text)} characters are left out.]"
