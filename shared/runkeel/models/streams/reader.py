"""Reading one streamed reply, from its server-sent events to a whole body."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import NamedTuple, Protocol, cast

import httpx2

from runkeel.core.jsontext import Json
from runkeel.models.streams.fragments import encode_joined
from runkeel.models.streams.text_filter import Display, TextFilter
from runkeel.models.wire import MAX_REPLY_BYTES, ModelError, bad_reply, reply_too_large

# Every token comes in an envelope of some 250 characters.
MAX_STREAM_CHARS = 4 * MAX_REPLY_BYTES

_END_MARK = "[DONE]"
_KEEP_ALIVE_EVENTS = ("ping", "keepalive")
_CLOSING_SECONDS = 0.1

_parse = json.JSONDecoder(strict=False).decode


class Listener(NamedTuple):
    """Whoever follows a reply while it is written."""

    display: Display
    on_output: Callable[[], None]  # Told of each part of the reply, also of those not shown.


class Assembler(Protocol):
    """Puts the chunks of one of the two APIs together."""

    has_ended: bool  # Whether a chunk has said that no more will follow.

    def add(self, chunk: Json) -> str | None:
        """Take a chunk in and return its text, or None if it holds no part of the reply."""

    def body(self) -> Json | None:
        """Return what an unstreamed call would have got, or None if the reply has no end."""


def is_stream(response: httpx2.Response) -> bool:
    """Return whether a response is a stream. A server may ignore the request for one."""
    media_type = response.headers.get("content-type", "").partition(";")[0]
    return bool(media_type.strip().lower() == "text/event-stream")


class StreamReader:
    """Reads the stream of one model call."""

    def __init__(self, assembler: Assembler, text: TextFilter, on_output: Callable[[], None]):
        self.text = text
        self.has_output = False  # Whether the model has written anything, which is then billed.
        self._assembler = assembler
        self._on_output = on_output

    async def read(self, response: httpx2.Response) -> bytes:
        """Return the whole reply as JSON, or raise `ModelError` or the transport's error."""
        response.encoding = "utf-8-sig"  # The standard allows no other, whatever the header says.
        source = aiter(httpx2.EventSource(response, max_event_size=MAX_REPLY_BYTES))
        events = cast(AsyncGenerator[httpx2.ServerSentEvent], source)
        async with aclosing(response), aclosing(events):
            try:
                await self._read_to_the_end(events)
            except httpx2.SSEError:
                raise reply_too_large() from None
            await _let_the_server_finish(events)
        body = self._assembler.body()
        if body is None:
            raise ModelError("connection", "the stream ended before the reply did", billed=True)
        content = encode_joined(body)
        if len(content) > MAX_REPLY_BYTES:
            raise reply_too_large()
        return content

    async def _read_to_the_end(self, events: AsyncGenerator[httpx2.ServerSentEvent]) -> None:
        size = 0
        async for event in events:
            size += len(event.data)
            if size > MAX_STREAM_CHARS:
                raise reply_too_large()
            if event.data.startswith(_END_MARK):
                return
            if event.data and event.event not in _KEEP_ALIVE_EVENTS:
                self._take_in(event)
            if self._assembler.has_ended:
                return

    def _take_in(self, event: httpx2.ServerSentEvent) -> None:
        try:
            text = self._assembler.add(_chunk_in(event))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            # To pass over it would leave a hole in the reply that nobody knows of.
            raise bad_reply("a chunk of the reply is malformed") from None
        if text is not None:
            self.has_output = True
            self._on_output()
        if text:
            self.text.add(text)


def _chunk_in(event: httpx2.ServerSentEvent) -> Json:
    if event.event != "error":
        return cast(Json, _parse(event.data))
    error = event.data
    with suppress(ValueError):
        error = _parse(event.data)
    return error if isinstance(error, dict) and error.get("error") else {"error": error}


async def _let_the_server_finish(events: AsyncGenerator[httpx2.ServerSentEvent]) -> None:
    """Wait briefly for the response's last bytes, without which its connection is not reused."""
    with suppress(Exception):
        async with asyncio.timeout(_CLOSING_SECONDS):
            async for _ in events:
                pass
