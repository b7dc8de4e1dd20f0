"""What people type and the files they hand over: requests, JSON values and times."""

import json
import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from runkeel import textfiles
from runkeel.core import jsontext
from runkeel.core.jsontext import Json, without_nulls
from runkeel.core.times import SECOND, micros, timestamp
from runkeel.errors import RunkeelError
from runkeel.messages.catalog import RunCommand
from runkeel.messages.reading import Received, Rejected, read_command

MAX_FILE_BYTES = 64 * 1024 * 1024

# A byte-order mark is left between two requests when files are joined.
_START_OF_VALUE = re.compile(r"[^\s\ufeff]")
_SPAN = re.compile(r"(\d{1,5})([smhdw])")
_SECONDS_IN_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class _Located(NamedTuple):
    """A JSON value from a file, with its place in the words of an error message."""

    place: str
    value: Any


def read_text(source: str) -> str:
    """Read a file, or standard input for `-`."""
    return textfiles.read_text(None if source == "-" else Path(source), MAX_FILE_BYTES)


def read_requests(source: str, defaults: Json) -> list[Json]:
    """Read one request, JSON Lines or an array. If any request is invalid, none is returned.

    `defaults` gives the fields that a request leaves out. A repeated request is returned once.
    """
    source_name = "standard input" if source == "-" else source
    requests: list[Json] = []
    hashes: dict[tuple[str, str], str] = {}
    for place, value in _json_values(read_text(source), source_name):
        if not isinstance(value, dict) or "specversion" in value:
            raise RunkeelError(f"{place}: a request is a JSON object, with no envelope round it")
        request = _with_defaults(value, defaults)
        checked = check_request(place, request).command
        assert isinstance(checked, RunCommand)
        tenant, run_id = checked.tenant, checked.run_id
        if (tenant, run_id) not in hashes:
            hashes[tenant, run_id] = checked.request_hash
            requests.append(request)
        elif hashes[tenant, run_id] != checked.request_hash:
            raise RunkeelError(f"{place}: run_id {run_id!r} is also that of another request")
    if not requests:
        raise RunkeelError(f"{source_name} holds no request")
    return requests


def _with_defaults(given: Json, defaults: Json) -> Json:
    request = defaults | without_nulls(given)
    if isinstance(given.get("limits"), dict):
        request["limits"] = defaults.get("limits", {}) | without_nulls(given["limits"])
    if defaults.get("dry_run"):  # No line of a file can turn `--dry-run` into a real run.
        request["dry_run"] = True
    return request


def check_request(place: str, request: Json) -> Received:
    """Validate a request as a worker would. An error's message starts with `place`."""
    try:
        return read_command("run", jsontext.dumps(request).encode())
    except ValueError as error:
        raise RunkeelError(f"{place} is not JSON: {error}") from None
    except Rejected as error:
        raise RunkeelError(f"{place}: {error}") from None


def _json_values(text: str, source_name: str) -> Iterator[_Located]:
    """Yield the JSON values that follow each other in a text. An array yields its items."""
    decoder = json.JSONDecoder()
    start = end = 0
    line_number = 1
    while first_character := _START_OF_VALUE.search(text, end):
        line_number += text.count("\n", start, first_character.start())
        start = first_character.start()
        place = f"{source_name}, line {line_number}"
        try:
            # The decoder only finds where the value ends. The strict parser then reads it.
            _, end = decoder.raw_decode(text, start)
            value = jsontext.parse(text[start:end])
        except json.JSONDecodeError as error:
            problem = f"not valid JSON: {error.msg} (line {error.lineno}, column {error.colno})"
            raise RunkeelError(f"{place}: {problem}") from None
        except RecursionError:
            raise RunkeelError(f"{place}: {jsontext.TooDeep()}") from None
        except ValueError as error:
            raise RunkeelError(f"{place}: {error}") from None
        if isinstance(value, list):
            for number, item in enumerate(value, 1):
                yield _Located(f"{place}, item {number}", item)
        else:
            yield _Located(place, value)


def json_value(flag: str, text: str | None) -> Any:
    """Parse the JSON that was given for a flag, if any was."""
    try:
        return None if text is None else jsontext.parse(text)
    except ValueError as error:
        raise RunkeelError(f"{flag} is not valid JSON: {error}") from None


def edit_value(flag: str, text: str | None) -> Any:
    """Parse the JSON of an approver's edit, in which no number may lose digits."""
    value = json_value(flag, text)
    try:
        return value if text is None else jsontext.parse_exact(text)
    except ValueError as error:
        raise RunkeelError(f"{flag}: {error}") from None


def typed_answer(text: str, schema: Json | None) -> Any:
    """Return an answer as text if the question's schema allows that, and otherwise as JSON."""
    from runkeel.core.waits.answer_schemas import answer_problem

    if not schema or not answer_problem(schema, text):
        return text
    try:
        return jsontext.parse(text)
    except ValueError:
        return text


def time_ago(flag: str, text: str | None) -> int | None:
    """Parse a time into microseconds. A span such as `2h` means so long ago."""
    return None if text is None else _parse_time(flag, text, direction=-1)


def time_ahead(flag: str, text: str | None) -> str | None:
    """Parse a time into RFC 3339 text. A span such as `2h` means so long from now."""
    return None if text is None else timestamp(_parse_time(flag, text, direction=1))


def _parse_time(flag: str, text: str, *, direction: int) -> int:
    """Parse a span from now, or a date or a time, which is in UTC unless it has an offset."""
    if span := _SPAN.fullmatch(text):
        seconds = int(span[1]) * _SECONDS_IN_UNIT[span[2]]
        return int((time.time() + seconds * direction) * SECOND)
    try:
        given = datetime.fromisoformat(text)
        if given.tzinfo is None:
            given = given.replace(tzinfo=UTC)
        return micros(given.astimezone(UTC))
    except (ValueError, OverflowError):
        raise RunkeelError(
            f"{flag} takes a span (90s, 15m, 2h, 7d), a date (2030-01-31) "
            f"or a time (2030-01-31T09:00Z), not {text!r}"
        ) from None
