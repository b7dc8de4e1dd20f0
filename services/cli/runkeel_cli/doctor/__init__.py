"""The checks of `runkeel doctor`. They change nothing in the database or the broker."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """The result of one check.

    A `problem` stops a worker or can lose work. A warning or a problem says what to do about it.
    """

    level: Literal["ok", "warning", "problem"]
    message: str
