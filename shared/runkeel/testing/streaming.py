"""Sending a scripted reply as server-sent events, at the pace and with the faults that it has."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import NamedTuple

from runkeel.core.jsontext import Json
from runkeel.testing.script import BYTES_PER_TOKEN, Bill, Reply

# An event may belong to another thread or another event loop, so it is looked at and not awaited.
_LOOK_AGAIN_SECONDS = 0.01


class Chunk(NamedTuple):
    """One event of a stream."""

    data: Json | str
    text: str = ""  # The part of the reply's text that it carries.
    ends_reply: bool = False

    def encode(self) -> bytes:
        if isinstance(self.data, str):
            return f"data: {self.data}\n\n".encode()
        name = f"event: {self.data['type']}\n" if "type" in self.data else ""
        return f"{name}data: {json.dumps(self.data)}\n\n".encode()


def in_pieces(text: str, size: int) -> Iterator[str]:
    return (text[start : start + size] for start in range(0, len(text), size))


async def send_chunks(chunks: Iterable[Chunk], reply: Reply, bill: Bill) -> AsyncIterator[bytes]:
    """Yield a stream's bytes, and bill what is written. A cut raises `ConnectionResetError`."""
    loop = asyncio.get_running_loop()
    due_at = loop.time()
    characters = 0
    for chunk in chunks:
        if reply.pause_after is not None and characters >= reply.pause_after:
            while reply.resume is None or not reply.resume.is_set():
                await asyncio.sleep(_LOOK_AGAIN_SECONDS)
                due_at = loop.time()
        if reply.cut_after is not None and characters >= reply.cut_after:
            raise ConnectionResetError("the script cuts the stream off here")
        if chunk.text and reply.pace:
            await asyncio.sleep(due_at - loop.time())
            due_at += reply.pace
        characters += len(chunk.text)
        if chunk.text:
            bill.output_tokens = min(characters // BYTES_PER_TOKEN, reply.output_tokens or 0)
        if chunk.ends_reply:
            bill.settle(reply)
        yield chunk.encode()
