"""Arguments as release 0.1.0 stored them: with their defaults filled in, to be parsed again."""

from contextlib import suppress

from pydantic_core import to_jsonable_python

from runkeel.core.jsontext import Json
from runkeel.definitions.arguments.base import Arguments, ParsedArguments
from runkeel.definitions.arguments.restoring import restore
from runkeel.definitions.context import ToolError
from runkeel.definitions.signature import with_sorted_sets


def restore_released(arguments: Arguments, given: Json, stored: Json) -> ParsedArguments:
    """Return the arguments of a call that 0.1.0 validated, or raise `ToolError`."""
    with suppress(ToolError):  # Where the model's own JSON makes them, unset fields stay unset.
        return restore(arguments, given, stored, was_parsed=False)
    values = arguments.parse(stored, lenient=True)
    return ParsedArguments(given=stored, values=values, shown=stored, defaults=None)


def as_released(arguments: Arguments, schema: Json, given: Json) -> Json:
    """Return what 0.1.0 stored for these arguments, and so hashed beside their business key."""
    values = arguments.parse(given, lenient=True)
    plain: Json = to_jsonable_python(with_sorted_sets(values), inf_nan_mode="null", fallback=str)
    with suppress(ToolError):
        if arguments.parse(plain, lenient=True) == values:
            return plain
    # A validator changes its value, and would have changed it again.
    return {name: value for name, value in plain.items() if name in schema["properties"]} | given
