"""A change to pamqp's decoder, without which one odd message would stop every worker.

pamqp raises on a routing key or property that is not UTF-8, and on a timestamp in microseconds.
That ends the connection, and does so again at each redelivery. There is no public way round it:
the decoder has no setting, aio-pika lets no caller supply a transport, and AMQP cannot fetch or
reject a message without sending those same frames. So pamqp is pinned to the tested minor version.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from pamqp.commands import Basic
from pamqp.header import ContentHeader

_Unmarshal = Callable[[Any, bytes], None]


@cache
def tolerate_undecodable_fields() -> None:
    """Make this process lose such a field, and those after it, but not the connection."""
    frame_classes: tuple[Any, ...] = (ContentHeader, Basic.Deliver)
    for frame_class in frame_classes:
        frame_class.unmarshal = _tolerant(frame_class.unmarshal)


def _tolerant(unmarshal: _Unmarshal) -> _Unmarshal:
    def unmarshal_what_is_readable(frame: Any, data: bytes) -> None:
        with suppress(ValueError, OverflowError, OSError):
            unmarshal(frame, data)

    return unmarshal_what_is_readable
