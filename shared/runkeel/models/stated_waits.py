"""Reading how long a provider asks us to wait, from the headers or the body of an error."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from runkeel.core.jsontext import Json
from runkeel.models.providers import phrases

MAX_RETRY_AFTER = 3600

_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?(ms|mil|s|m|h|d)")
_SECONDS_IN = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
# A larger number is no count of seconds but a time since 1970, in seconds or in milliseconds.
_EARLIEST_TIME = 10**9
_EARLIEST_TIME_IN_MILLISECONDS = 10**12


def stated_wait(headers: Mapping[str, str], error: Json, text: str, status: int) -> float | None:
    """Return the seconds that an error asks us to wait, by the most direct statement in it.

    Args:
        error: The error's fields.
        text: Its message.
    """
    statements = [_retry_after(headers), *_waits_in_body(error, text)]
    if status == 429:  # These headers come with every response, and mean a wait only here.
        statements.append(_until_reset(headers))
    for seconds in statements:
        if seconds is not None and seconds >= 0:
            return min(seconds, MAX_RETRY_AFTER)
    return None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    return _seconds(headers.get("retry-after"))


def _waits_in_body(error: Json, text: str) -> Iterator[float | None]:
    details = error.get("details")
    for detail in details if isinstance(details, list) else ():
        if isinstance(detail, dict):
            yield _seconds(detail.get(phrases.WAIT_FIELD))
    yield _seconds(error.get("retry_after"))
    if sentence := phrases.WAIT_IN_TEXT.search(text):
        yield _seconds(sentence[1])


def _until_reset(headers: Mapping[str, str]) -> float | None:
    """Return the wait for the limits that are used up.

    If none is at zero, the request needed more tokens than were left. Failing that, the first
    reset is the earliest time at which another try may differ.
    """
    resets = {}
    for name, value in headers.items():
        if phrases.RESET_HEADER.fullmatch(name) and (seconds := _until(value)) is not None:
            resets[name] = seconds
    used_up = [
        seconds
        for name, seconds in resets.items()
        if headers.get(name.replace("reset", "remaining")) == "0"
    ]
    if used_up:
        return max(used_up)
    for_tokens = [seconds for name, seconds in resets.items() if "tokens" in name]
    return min(filter(None, for_tokens or resets.values()), default=None)


def _until(reset: str) -> float | None:
    """Return the seconds until a reset, which may also be given as a time since 1970."""
    seconds = _seconds(reset)
    if seconds is not None and seconds >= _EARLIEST_TIME_IN_MILLISECONDS:
        seconds /= 1000
    if seconds is not None and seconds >= _EARLIEST_TIME:
        seconds -= time.time()
    return seconds if seconds is not None and seconds >= 0 else None


def _seconds(stated: Any) -> float | None:
    """Read a number of seconds, a duration such as `6m0s` or `2 minutes`, or a date with a time."""
    text = str(stated).strip()
    with suppress(ValueError):
        return float(text)
    if ":" in text:
        return _until_date(text)
    amounts = _AMOUNT.findall(text.lower())
    if not amounts or not text[0].isdigit():
        return None
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in amounts)


def _until_date(text: str) -> float | None:
    for read in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError, TypeError, OverflowError):
            moment = read(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()
    return None
