"""What people type and the files they hand over: requests, JSON values and times."""

import json
import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from runkeel import textfiles
from runkeel.core import jsontext
from runkeel.core.jsontext import Json
from runkeel.core.times import SECOND, micros, timestamp
from runkeel.errors import RunkeelError
from runkeel.messages.reading import Received, Rejected, read_command

MAX_FILE_BYTES = 64 * 1024 * 1024

# A byte-order mark is left between two requests when files are joined.
_NEXT_VALUE = re.compile(r"[^\s\ufeff]")
_SPAN = re.compile(r"(\d{1,5})([smhdw])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def read_text(source: str) -> str:
    """A file, or standard input for `-`."""
    return textfiles.read_text(None if source == "-" else Path(source), MAX_FILE_BYTES)


def read_requests(source: str, defaults: Json) -> list[Json]:
    """One request, JSON Lines, or an array. All are valid, or none is returned."""
    requests: dict[tuple[str, str], tuple[str, Json]] = {}
    for place, given in _values(read_text(source), _name(source)):
        if not isinstance(given, dict) or "specversion" in given:
            raise RunkeelError(f"{place}: a request is a JSON object, with no envelope round it")
        request = defaults | _present(given)
        if isinstance(given.get("limits"), dict):
            request["limits"] = defaults.get("limits", {}) | _present(given["limits"])
        if defaults.get("dry_run"):  # No line of a file turns a rehearsal into the real thing.
            request["dry_run"] = True
        checked = check_request(place, request)
        name = (checked.body["tenant"], checked.body["run_id"])
        if requests.setdefault(name, (checked.request_hash, request))[0] != checked.request_hash:
            raise RunkeelError(f"{place}: run_id {name[1]!r} is also that of another request")
    if not requests:
        raise RunkeelError(f"{_name(source)} holds no request")
    return [request for _, request in requests.values()]


def _present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def check_request(place: str, request: Json) -> Received:
    try:
        return read_command("run", jsontext.dumps(request).encode())
    except ValueError as error:
        raise RunkeelError(f"{place} is not JSON: {error}") from None
    except Rejected as error:
        raise RunkeelError(f"{place}: {error}") from None


def _values(text: str, name: str) -> Iterator[tuple[str, Any]]:
    decoder, start, end, number = json.JSONDecoder(), 0, 0, 1
    while found := _NEXT_VALUE.search(text, end):
        number += text.count("\n", start, found.start())
        start, place = found.start(), f"{name}, line {number}"
        try:
            end = decoder.raw_decode(text, start)[1]
            value = jsontext.parse(text[start:end])
        except json.JSONDecodeError as error:
            problem = f"not valid JSON: {error.msg} (line {error.lineno}, column {error.colno})"
            raise RunkeelError(f"{place}: {problem}") from None
        except RecursionError:
            raise RunkeelError(f"{place}: {jsontext.TooDeep()}") from None
        except ValueError as error:
            raise RunkeelError(f"{place}: {error}") from None
        if isinstance(value, list):
            yield from ((f"{place}, item {n}", item) for n, item in enumerate(value, 1))
        else:
            yield place, value


def _name(source: str) -> str:
    return "standard input" if source == "-" else source


def json_value(flag: str, text: str | None) -> Any:
    try:
        return None if text is None else jsontext.parse(text)
    except ValueError as error:
        raise RunkeelError(f"{flag} is not valid JSON: {error}") from None


def typed_answer(text: str, schema: Json | None) -> Any:
    """As it was typed, unless the question's schema wants the JSON value that it spells."""
    from runkeel.messages.answers import answer_problem

    if not schema or not answer_problem(schema, text):
        return text
    try:
        return jsontext.parse(text)
    except ValueError:
        return text


def time_ago(flag: str, text: str | None) -> int | None:
    return None if text is None else _time(flag, text, -1)


def time_ahead(flag: str, text: str | None) -> str | None:
    return None if text is None else timestamp(_time(flag, text, 1))


def _time(flag: str, text: str, direction: int) -> int:
    """A date or a time, in UTC unless it has an offset; or a span such as `2h`, from now."""
    if span := _SPAN.fullmatch(text):
        seconds = int(span[1]) * _SECONDS[span[2]]
        return int((time.time() + seconds * direction) * SECOND)
    try:
        given = datetime.fromisoformat(text)
        return micros((given if given.tzinfo else given.replace(tzinfo=UTC)).astimezone(UTC))
    except (ValueError, OverflowError):
        raise RunkeelError(
            f"{flag} takes a span (90s, 15m, 2h, 7d), a date (2030-01-31) "
            f"or a time (2030-01-31T09:00Z), not {text!r}"
        ) from None
