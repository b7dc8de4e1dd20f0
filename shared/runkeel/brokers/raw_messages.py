"""The options with which a FastStream subscriber hands over every message exactly as it came.

By default FastStream reads the headers and decodes the body before it calls the handler, and
drops a message on which that fails. The intake has to see junk too, to keep it as a dead letter.
"""

from typing import Any, TypedDict

from faststream.message import StreamMessage


class SubscriberOptions(TypedDict):
    """Keyword arguments that every broker's `subscriber()` takes."""

    parser: Any
    decoder: Any
    no_reply: bool
    persistent: bool


async def _wrap(message: Any) -> StreamMessage[Any]:
    # Nothing reads the id, and FastStream would draw a random one for each message.
    return StreamMessage(raw_message=message, body=b"", correlation_id="unused")


async def _unwrap(message: StreamMessage[Any]) -> Any:
    return message.raw_message


RAW_MESSAGES = SubscriberOptions(
    # The handler's one argument is the client library's own message.
    parser=_wrap,
    decoder=_unwrap,
    # A sender's `reply_to` header must not make the worker publish.
    no_reply=True,
    # Subscribers are made anew after each outage, so the broker must not keep the old ones.
    persistent=False,
)
