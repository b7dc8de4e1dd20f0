"""Hashing a business key, so that values which are equal in Python have one hash."""

import json
import math
from collections.abc import Mapping, Set
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Any, NamedTuple

from pydantic import BaseModel, RootModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from runkeel.core.jsontext import digest
from runkeel.definitions.signature import with_sorted_sets

# No float is this large or this small, and an integer of more digits is costly to write out.
_LARGEST_EXPONENT = 400


class KeyHashes(NamedTuple):
    """The two hashes under which a business key may be stored. For most keys they are the same."""

    by_value: str
    by_spelling: str  # As release 0.1.0 hashed it, for which 100 and 100.00 were two keys.


def hash_key(key: Any) -> KeyHashes:
    """Return the hashes of what a `key` hook returned.

    Raises `TypeError` or `ValueError` for an object that is not data, because its text would
    differ from one call to the next.
    """
    by_value = hash_by_value(key)[:32]
    try:
        spelling = json.dumps(with_sorted_sets(key), default=to_jsonable_python)
    except (TypeError, ValueError):  # Release 0.1.0 refused this key, so it never stored it.
        return KeyHashes(by_value, by_value)
    return KeyHashes(by_value, digest(json.loads(spelling))[:32])


def hash_by_value(value: Any) -> str:
    """Return a hash that is the same for equal values. Text is never normalised."""
    return digest(_canonical(value))


def _canonical(value: Any) -> Any:
    """Return JSON that is the same for equal values, however they were spelt."""
    match value:
        case Enum():
            return _canonical(value.value)
        case None | str():
            return value
        case int() | float() | Decimal() | Fraction():
            return _canonical_number(value)
        case datetime() if value.utcoffset() is not None:
            return to_jsonable_python(value.astimezone(UTC))
        case time() if (offset := value.utcoffset()) is not None:
            of_day = datetime.combine(datetime.min, value.replace(tzinfo=None)) - datetime.min
            return f"{(of_day - offset) // timedelta(microseconds=1)} microseconds, UTC"
        case Secret() | SecretStr() | SecretBytes():
            return _canonical(value.get_secret_value())
        case RootModel():
            return _canonical(value.root)
        case BaseModel():
            aliases = {name: field.alias for name, field in type(value).model_fields.items()}
            return {aliases.get(name) or name: _canonical(item) for name, item in value}
        case Mapping():
            return {_canonical_name(name): _canonical(item) for name, item in value.items()}
        case Set():
            return sorted(map(_canonical, value), key=digest)
        case list() | tuple():
            return [_canonical(item) for item in value]
        case bytes() | bytearray():
            return bytes(value).decode(errors="surrogateescape")
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: _canonical(getattr(value, field.name)) for field in fields(value)}
    return to_jsonable_python(value)


def _canonical_name(name: Any) -> str:
    canonical = _canonical(name)
    return canonical if isinstance(canonical, str) else json.dumps(canonical, sort_keys=True)


def _canonical_number(number: int | float | Decimal | Fraction) -> Any:
    """Return a whole number as an int, one that a float holds exactly as that, or else a ratio."""
    if isinstance(number, float) and not math.isfinite(number):
        return number
    if isinstance(number, Decimal) and not number.is_zero():
        if not number.is_finite():
            return float(number)
        if abs(number.adjusted()) > _LARGEST_EXPONENT:
            sign, digits, _ = number.as_tuple()
            return {"decimal": [sign, "".join(map(str, digits)).rstrip("0"), number.adjusted()]}
    exact = Fraction(number) if number else Fraction(0)
    if exact.denominator == 1:
        return exact.numerator
    if abs(exact) < 2**53 and float(exact) == exact:
        return float(exact)
    return {"ratio": [exact.numerator, exact.denominator]}
