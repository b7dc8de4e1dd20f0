"""A Chat Completions server on loopback that follows the `Task` in the prompt.

It shares two cores with what is being measured, so it speaks just enough HTTP and no more.
`GET /stats` reports on the calls so far, and `GET /release` sends the held replies.
"""

import asyncio
import re
import sys
import time
import uuid
from collections.abc import Callable
from functools import partial

import uvloop
from pydantic_core import from_json, to_json

from tests.benchmarks.task import checksum, read_task

CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)

Send = Callable[[dict], None]


class Model:
    """Writes each reply, and sends it at once, after the task's delay, or when it is released."""

    def __init__(self) -> None:
        self.calls = 0
        self.last_request_bytes = 0
        self.held: list[Callable[[], None]] = []

    def complete(self, body: bytes, send: Send) -> None:
        self.calls += 1
        self.last_request_bytes = len(body)
        request = from_json(body)
        messages = request["messages"]
        task = read_task(next(each["content"] for each in messages if each["role"] == "user"))
        records = [each["content"] for each in messages if each["role"] == "tool"]
        step = len(records) + 1
        uid = uuid.uuid4().hex[:24]
        if step < task.steps:
            function = {"name": "lookup", "arguments": f'{{"key": "k{step}"}}'}
            call = {"id": f"call_{uid}", "type": "function", "function": function}
            message, finish = {"content": None, "tool_calls": [call]}, "tool_calls"
        else:
            message, finish = {"content": checksum(records)}, "stop"
        tokens = len(body) // 4
        reply = {
            "id": f"chatcmpl-{uid}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request["model"],
            "choices": [
                {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
            ],
            "usage": {
                "prompt_tokens": tokens,
                "completion_tokens": 12,
                "total_tokens": tokens + 12,
            },
        }
        if step in task.hold:
            self.held.append(partial(send, reply))
        elif task.delay:
            asyncio.get_running_loop().call_later(task.delay, send, reply)
        else:
            send(reply)

    def stats(self) -> dict[str, int]:
        return {"calls": self.calls, "held": len(self.held), "bytes": self.last_request_bytes}

    def release(self) -> None:
        held, self.held = self.held, []
        for send in held:
            send()


class Connection(asyncio.Protocol):
    """One HTTP/1.1 connection to the model server."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._buffer = bytearray()

    def connection_made(self, transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        while (split := self._buffer.find(b"\r\n\r\n")) >= 0:
            head = bytes(self._buffer[:split])
            length = CONTENT_LENGTH.search(head)
            end = split + 4 + (int(length[1]) if length else 0)
            if len(self._buffer) < end:
                return
            body = bytes(self._buffer[split + 4 : end])
            del self._buffer[:end]
            self._route(head.split(b" ", 2)[1], body)

    def _route(self, path: bytes, body: bytes) -> None:
        if path == b"/v1/chat/completions":
            self._model.complete(body, self._send)
        elif path == b"/stats":
            self._send(self._model.stats())
        elif path == b"/release":
            self._model.release()
            self._send({})
        else:
            self._send({"error": {"message": "not found"}}, b"404 Not Found")

    def _send(self, payload: dict, status: bytes = b"200 OK") -> None:
        if not self._transport.is_closing():
            body = to_json(payload)
            self._transport.write(
                b"HTTP/1.1 %b\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"
                % (status, len(body), body)
            )


async def serve(port: int) -> None:
    connection = partial(Connection, Model())
    loop = asyncio.get_running_loop()
    server = await loop.create_server(connection, "127.0.0.1", port, backlog=8192)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
