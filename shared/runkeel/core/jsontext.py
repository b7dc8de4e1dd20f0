"""JSON as runkeel stores, hashes and accepts it."""

import hashlib
import json
import math
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any

Json = dict[str, Any]
Place = tuple[str | int, ...]  # The names and indexes that lead to a part of a JSON value.

ABSENT: Any = object()  # What is at a place that does not exist.

MAX_DEPTH = 64

# ASCII-escaped, so that NUL and lone surrogates survive every database and broker.
dumps = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_dumps_sorted = json.JSONEncoder(separators=(",", ":"), sort_keys=True, check_circular=False).encode
# Matches a whole float, such as 1.0 or 1e+16. A match inside a string does no harm, but costs a
# second pass. So it leaves out a string that ends in .0, as many call ids do.
_SIGN_OF_A_WHOLE_FLOAT = re.compile(r'\.0(?!")|e\+')


class TooDeep(ValueError):
    """The JSON is nested more deeply than runkeel accepts."""

    def __init__(self) -> None:
        super().__init__(f"nested more than {MAX_DEPTH} levels deep")


class RoundedNumber(float):
    """A number that was written with more digits than a float holds."""

    text: str


def digest(value: Any) -> str:
    """Return a hash that is equal for equal JSON values, whatever their key order or spelling."""
    text = _dumps_sorted(value)
    if _SIGN_OF_A_WHOLE_FLOAT.search(text):
        text = _dumps_sorted(_with_whole_numbers(value))
    return hashlib.sha256(text.encode()).hexdigest()


def as_text(value: Any) -> str:
    """Return text as it is, and any other value as JSON that a model or a person can read."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def parse(text: str | bytes, *, mark_rounded: bool = False) -> Any:
    """Read untrusted JSON, or raise `ValueError` with the cause.

    With `mark_rounded`, each number that loses digits is a `RoundedNumber`.
    """
    if isinstance(text, bytes):
        text = text.decode(json.detect_encoding(text), "surrogatepass")
    if text.startswith("\N{BYTE ORDER MARK}"):
        raise ValueError("the text begins with a byte order mark")
    try:
        value = _decoder(mark_rounded).decode(text)
    except RecursionError:
        raise TooDeep from None
    if len(text) > 2 * MAX_DEPTH:  # Each level takes two brackets.
        _check_depth(value)
    return value


def parse_exact(text: str) -> Any:
    """Read untrusted JSON, and raise `ValueError` also if a number would lose digits."""
    value = parse(text, mark_rounded=True)
    refuse_rounded(value)
    return value


def refuse_rounded(value: Any, place: Place = ()) -> None:
    """Raise `ValueError` if a value holds a `RoundedNumber`."""
    for found, _ in rounded_numbers(value, place):
        raise ValueError(too_many_digits(found))


def too_many_digits(place: Place) -> str:
    problem = "the number would lose digits: write it as a string, or with at most 15 digits"
    return f"{dotted(place)}: {problem}" if place else problem


def rounded_numbers(value: Any, place: Place = ()) -> Iterator[tuple[Place, RoundedNumber]]:
    if isinstance(value, RoundedNumber):
        yield place, value
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from rounded_numbers(item, (*place, step))


def value_at(value: Any, place: Place) -> Any:
    """Return the part of a value that is at a place, or `ABSENT`."""
    for step in place:
        if isinstance(value, dict):
            value = value.get(step, ABSENT)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return ABSENT
    return value


def with_values(value: Any, changes: Mapping[Place, Any]) -> Any:
    """Return a value with other parts at some places. Only a place's last step may be new."""
    if () in changes:
        return changes[()]
    by_step: dict[str | int, dict[Place, Any]] = {}
    for place, part in changes.items():
        by_step.setdefault(place[0], {})[place[1:]] = part
    changed = value.copy()
    for step, inner in by_step.items():
        changed[step] = inner[()] if () in inner else with_values(value[step], inner)
    return changed


def pointer(place: Place) -> str:
    """Return a place as a JSON Pointer (RFC 6901)."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in place)


def unescape_pointer(text: str) -> str:
    """Return a step of a JSON Pointer as the name that it stands for."""
    return text.replace("~1", "/").replace("~0", "~")


def dotted(place: Place) -> str:
    """Return a place as an error names it."""
    return ".".join(map(str, place))[:200]


@cache
def _decoder(mark_rounded: bool) -> json.JSONDecoder:
    """Return the strict decoder. It is cached, since making one costs more than using it."""
    return json.JSONDecoder(
        parse_constant=_finite_number,
        parse_float=_marked_number if mark_rounded else _finite_number,
        object_pairs_hook=_unambiguous_object,
    )


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = []
        for container in containers:
            level.extend(container.values() if isinstance(container, dict) else container)
    raise TooDeep


def _with_whole_numbers(value: Any) -> Any:
    """Return a value with each whole float as an integer.

    JSON has one type of number, and other languages write 1.0 as 1.
    """
    if isinstance(value, dict):
        return {key: _with_whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _finite_number(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text[:40]} is not a finite number")
    return number


def _marked_number(text: str) -> float:
    number = _finite_number(text)
    try:
        if Decimal(text) == Decimal(repr(number)):
            return number
    except InvalidOperation:
        raise ValueError(f"the exponent of {text[:40]} is too large") from None
    rounded = RoundedNumber(number)
    rounded.text = text
    return rounded


def _unambiguous_object(pairs: list[tuple[str, Any]]) -> Json:
    members = dict(pairs)
    if len(members) < len(pairs):
        for key, value in pairs:
            if members[key] != value:
                raise ValueError(f"the key {key[:80]!r} appears twice, with different values")
    return members


def without_nulls(fields: Mapping[str, Any]) -> Json:
    """Return the fields that have a value."""
    return {name: value for name, value in fields.items() if value is not None}
