"""Times as runkeel keeps them: whole microseconds since 1970, on the database's clock."""

from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def micros(time: datetime) -> int:
    """Return an aware time as microseconds since 1970."""
    return (time - EPOCH) // timedelta(microseconds=1)


def timestamp(at: int) -> str:
    """Return microseconds since 1970 as an RFC 3339 time in UTC."""
    time = EPOCH + timedelta(microseconds=at)
    return time.isoformat(timespec="microseconds").replace("+00:00", "Z")


def optional_timestamp(at: int | None) -> str | None:
    """Return a time as `timestamp` does, or None if there is no time."""
    return None if at is None else timestamp(at)
