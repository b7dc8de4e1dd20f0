"""The checks of `runkeel doctor`. They change nothing in the database or the broker."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """A `problem` stops a worker or can lose work. Any but `ok` says what to do about it."""

    level: Literal["ok", "warning", "problem"]
    message: str
