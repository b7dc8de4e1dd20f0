"""A log as text for a person: a line for each record, without what is rarely of use."""

import dataclasses
from collections.abc import Sequence

from tests.promises.records import Heard, Record, Rested, Sent

_LEFT_OUT = {
    *("tenant", "agent", "metadata", "context", "input", "command_id", "arguments_hash", "summary"),
    *("expires_at", "usage", "output", "counts", "retryable", "data_subject", "defaults"),
}
_ID_CHARS = 6


def story(log: Sequence[Record]) -> str:
    return "\n".join(line for record in log if (line := _line(record)))


def _line(record: Record) -> str | None:
    match record:
        case Rested(in_time=True):
            return None
        case Sent("erase", fields):
            return f"Sent erase {next(iter(fields.items()))}"
        case Sent(command, fields):
            return f"Sent {command} {_short(fields)}"
        case Heard(event, _, data):
            return f"    Heard {event} {_short(data)}"
    return f"  {type(record).__name__} {_short(record)}"


def _short(value: object) -> str:
    """Return a value without its empty and default fields, and with only the ends of its ids."""
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        given = {f.name: getattr(value, f.name) for f in fields}
        value = {f.name: given[f.name] for f in fields if given[f.name] != f.default}
    if isinstance(value, dict):
        kept = {k: v for k, v in value.items() if k not in _LEFT_OUT and not _is_empty(v)}
        return "(" + ", ".join(f"{name}={_short(each)}" for name, each in kept.items()) + ")"
    if type(value) in (list, tuple):
        return "[" + ", ".join(map(_short, value)) + "]"
    text = str(value)
    is_an_id = len(text) >= 32 and " " not in text and not text.startswith("job")
    return f"…{text[-_ID_CHARS:]}" if is_an_id else text


def _is_empty(value: object) -> bool:
    return value is None or value is False or value == []
