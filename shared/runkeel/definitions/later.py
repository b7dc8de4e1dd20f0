"""What a tool returns when its call's result comes later: `Deferred` and `Sleep`."""

from dataclasses import KW_ONLY, dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from runkeel.core.limits import MAX_SECONDS, Duration, as_seconds
from runkeel.core.times import micros
from runkeel.errors import DefinitionError


@dataclass(frozen=True)
class Deferred:
    """Returned by a tool that has started a job. A `complete` command brings the result.

    The command names the call by its `ctx.idempotency_key`, which the tool gives to the job.

    Args:
        timeout: How long to wait. After it, a call with an effect has an unknown outcome.
    """

    timeout: Duration = timedelta(days=1)

    def __post_init__(self) -> None:
        as_seconds("Deferred.timeout", self.timeout)

    def _ends_at(self, now: int) -> int:
        return now + _in_micros(timedelta(seconds=as_seconds("Deferred.timeout", self.timeout)))


@dataclass(frozen=True)
class Sleep:
    """Returned by a tool to make its run wait for a time, holding no worker.

    Args:
        until: A `timedelta` from now, or a `datetime` with a time zone. It may be in the past.
        result: What the model is told then.
    """

    until: timedelta | datetime
    _: KW_ONLY
    result: Any = "The wait is over."

    def __post_init__(self) -> None:
        until = self.until
        if not isinstance(until, timedelta | datetime):
            kind = type(until).__name__
            raise DefinitionError(f"Sleep.until must be a timedelta or a datetime, not {kind}")
        if isinstance(until, datetime) and until.utcoffset() is None:
            raise DefinitionError("Sleep.until is a datetime with no time zone: give it one")
        length = until if isinstance(until, timedelta) else until - datetime.now(UTC)
        if length.total_seconds() > MAX_SECONDS:
            raise DefinitionError("Sleep.until must be at most ten years away")

    def _ends_at(self, now: int) -> int:
        until = self.until
        return micros(until) if isinstance(until, datetime) else now + _in_micros(until)


def _in_micros(length: timedelta) -> int:
    return length // timedelta(microseconds=1)
