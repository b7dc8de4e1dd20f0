"""Between a caller's Python values and the JSON of commands and results."""

import json
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from runkeel.core.jsontext import Json, dumps
from runkeel.messages.events import RunFinished
from runkeel.messages.reading import Rejected


def encode_command(fields: Json) -> bytes:
    try:
        return json.dumps(fields, separators=(",", ":"), default=to_jsonable_python).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise Rejected("invalid_command", f"the command is not JSON: {error}") from None


def typed_result(data: Json, output: Any) -> RunFinished[Any]:
    """Return the data of a `run.finished`, with its output parsed as the type `output`."""
    finished: RunFinished[Any] = RunFinished.model_validate(data)
    if output is not None and finished.output is not None:
        finished.output = TypeAdapter(output).validate_json(dumps(finished.output))
    return finished
