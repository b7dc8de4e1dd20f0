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
from functools import cache, partial

import uvloop
from pydantic_core import from_json, to_json

from tests.benchmarks.task import MODEL, Letter, Story, Task, checksum, read_task, token

CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)

STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
)

Write = Callable[[bytes], None]


def response(payload: dict, status: bytes = b"200 OK") -> bytes:
    body = to_json(payload)
    head = b"HTTP/1.1 %b\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
    return head % (status, len(body)) + body


def sent_event(data: bytes) -> bytes:
    """Return a server-sent event as one chunk of an HTTP body."""
    event = b"data: %b\n\n" % data
    return b"%x\r\n%b\r\n" % (len(event), event)


def chunk(delta: dict | None, finish: str | None = None, usage: dict | None = None) -> bytes:
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    fields = {"id": "chatcmpl-0", "object": "chat.completion.chunk", "created": 0, "model": MODEL}
    return sent_event(to_json(fields | {"choices": choices, "usage": usage}))


@cache
def chunk_of_token(number: int) -> bytes:
    return chunk({"content": token(number)})


def end_of_stream(finish: str, usage: dict) -> bytes:
    return chunk({}, finish) + chunk(None, usage=usage) + sent_event(b"[DONE]") + b"0\r\n\r\n"


def usage_of(request: bytes, output_tokens: int) -> dict:
    tokens = len(request) // 4
    return {
        "prompt_tokens": tokens,
        "completion_tokens": output_tokens,
        "total_tokens": tokens + output_tokens,
    }


def tell(story: Story, usage: dict, write: Write) -> None:
    """Write each token at its time. A server that falls behind catches up in one write."""
    loop = asyncio.get_running_loop()
    first_at = loop.time() + story.delay

    def write_from(sent: int) -> None:
        due = max(int((loop.time() - first_at) * story.per_second), sent) + 1
        content = b"".join(map(chunk_of_token, range(sent, min(due, story.tokens))))
        if due < story.tokens:
            write(content)
            loop.call_at(first_at + due / story.per_second, write_from, due)
        else:
            write(content + end_of_stream("stop", usage))

    write(STREAM_HEAD)
    loop.call_at(first_at, write_from, 0)


def next_call(task: Task | Letter, step: int) -> dict[str, str] | None:
    """Return the function that the model calls at this step, or `None` if it answers."""
    if isinstance(task, Letter):
        return {"name": "send_mail", "arguments": f'{{"to": "{task.to}"}}'} if step == 1 else None
    return {"name": "lookup", "arguments": f'{{"key": "k{step}"}}'} if step < task.steps else None


class Model:
    """Writes each reply, and sends it at once, after the task's delay, or when it is released."""

    def __init__(self) -> None:
        self.calls = 0
        self.last_request_bytes = 0
        self.held: list[Callable[[], None]] = []

    def complete(self, body: bytes, write: Write) -> None:
        self.calls += 1
        self.last_request_bytes = len(body)
        request = from_json(body)
        messages = request["messages"]
        task = read_task(next(each["content"] for each in messages if each["role"] == "user"))
        if isinstance(task, Story):
            tell(task, usage_of(body, task.tokens), write)
            return
        results = [each["content"] for each in messages if each["role"] == "tool"]
        uid = uuid.uuid4().hex[:24]
        if function := next_call(task, step=len(results) + 1):
            call = {"id": f"call_{uid}", "type": "function", "function": function}
            message, finish = {"content": None, "tool_calls": [call]}, "tool_calls"
        else:
            answer = results[-1] if isinstance(task, Letter) else checksum(results)
            message, finish = {"content": answer}, "stop"
        message, usage = {"role": "assistant", **message}, usage_of(body, 12)
        if request.get("stream"):
            for index, call in enumerate(message.get("tool_calls", ())):
                call["index"] = index
            reply = STREAM_HEAD + chunk(message) + end_of_stream(finish, usage)
        else:
            reply = response(
                {
                    "id": f"chatcmpl-{uid}",
                    "object": "chat.completion",
                    "created": int(time.time()),
                    "model": request["model"],
                    "choices": [{"index": 0, "message": message, "finish_reason": finish}],
                    "usage": usage,
                }
            )
        if isinstance(task, Letter):
            write(reply)
        elif len(results) + 1 in task.hold:
            self.held.append(partial(write, reply))
        elif task.delay:
            asyncio.get_running_loop().call_later(task.delay, write, reply)
        else:
            write(reply)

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
            self._model.complete(body, self._write)
        elif path == b"/stats":
            self._write(response(self._model.stats()))
        elif path == b"/release":
            self._model.release()
            self._write(response({}))
        else:
            self._write(response({"error": {"message": "not found"}}, b"404 Not Found"))

    def _write(self, content: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(content)


async def serve(port: int) -> None:
    connection = partial(Connection, Model())
    loop = asyncio.get_running_loop()
    server = await loop.create_server(connection, "127.0.0.1", port, backlog=8192)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
