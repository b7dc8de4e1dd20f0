"""JSON as runkeel stores, hashes and accepts it."""

import hashlib
import json
import math
from typing import Any

Json = dict[str, Any]

MAX_DEPTH = 64

# ASCII-escaped, so that NUL and lone surrogates survive every database and broker.
dumps = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_dumps_sorted = json.JSONEncoder(separators=(",", ":"), sort_keys=True).encode


class TooDeep(ValueError):
    """The JSON is nested more deeply than runkeel accepts."""

    def __init__(self) -> None:
        super().__init__(f"nested more than {MAX_DEPTH} levels deep")


def digest(value: Any) -> str:
    """Return a hash that is equal for equal JSON values, whatever their key order or spelling."""
    return hashlib.sha256(_dumps_sorted(_with_whole_numbers(value)).encode()).hexdigest()


def as_text(value: Any) -> str:
    """Return text as it is, and any other value as JSON that a model or a person can read."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def parse(text: str | bytes) -> Any:
    """Read untrusted JSON, or raise `ValueError` with the cause."""
    try:
        value = json.loads(
            text,
            parse_constant=_finite_number,
            parse_float=_finite_number,
            object_pairs_hook=_unambiguous_object,
        )
    except RecursionError:
        raise TooDeep from None
    _check_depth(value)
    return value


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
    """JSON has one type of number, and other languages write 1.0 as 1."""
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


def _unambiguous_object(pairs: list[tuple[str, Any]]) -> Json:
    members = dict(pairs)
    if len(members) < len(pairs):
        for key, value in pairs:
            if members[key] != value:
                raise ValueError(f"the key {key[:80]!r} appears twice, with different values")
    return members
