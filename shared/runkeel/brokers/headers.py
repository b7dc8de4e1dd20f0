"""The one header of a command that a worker reads: its trace context."""

from collections.abc import Mapping
from typing import Any

# W3C's name, then those of a CloudEvent in binary mode: on NATS and RabbitMQ, on Kafka, in AMQP.
_NAMES = (
    "traceparent",
    "ce-traceparent",
    "ce_traceparent",
    "cloudevents_traceparent",
    "cloudevents:traceparent",
)


def traceparent_in(headers: Mapping[Any, Any] | None) -> str | None:
    """Return the trace context among headers whose names and values are text or bytes."""
    if not headers:
        return None
    by_name = {_as_text(name).lower(): value for name, value in headers.items()}
    return next(filter(None, (_as_text(by_name.get(name)) for name in _NAMES)), None)


def _as_text(value: Any) -> str:
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else ""
