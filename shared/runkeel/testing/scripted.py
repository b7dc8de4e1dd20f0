"""A model that follows a script, behind the real openai client."""

import asyncio
import inspect
import json
import socket
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from typing import NamedTuple

from aiohttp import web
from anyio.from_thread import start_blocking_portal

from runkeel.core.jsontext import Json
from runkeel.testing import chat_server, responses_server
from runkeel.testing.script import BYTES_PER_TOKEN, Bill, Conversation, Reply, Script, as_reply
from runkeel.testing.streaming import send_chunks

_MAX_REQUEST_BYTES = 256 * 1024 * 1024
_BACKLOG = 4096


class HttpResponse(NamedTuple):
    """A scripted model's answer to one request, for any transport to send."""

    status: int
    headers: dict[str, str]
    body: bytes | AsyncIterator[bytes]


class ScriptedModel:
    """Answers on both APIs like a strict provider: history that one would refuse gets a 400.

    A list of replies is indexed by the number of replies already in the conversation, so it
    serves any number of runs and survives restarts. A function is given each `Conversation`.
    A request for a stream is answered with one, unless the reply gives its own `body`.
    """

    def __init__(self, script: Script) -> None:
        self._script = script
        self.requests: list[Conversation] = []
        self.bills: list[Bill] = []  # One for each well-formed reply that was begun.
        self.errors: list[Exception] = []  # Raised by the script, and answered with a 400.

    async def _respond(self, path: str, content: bytes, headers: Mapping[str, str]) -> HttpResponse:
        """Answer one HTTP request. `Harness` calls this directly, with no socket between."""
        body = json.loads(content)
        api = responses_server if path.endswith("/responses") else chat_server
        offered = (tool for tool in body.get("tools", ()) if tool["type"] == "function")
        tools = [tool.get("function", tool)["name"] for tool in offered]
        headers = {name.lower(): value for name, value in headers.items()}
        bill = None
        try:
            asked = Conversation(api.messages_of(body), tools, body, headers)
            self.requests.append(asked)
            _check_history(asked.messages)
            reply = await self._next_reply(asked)
            answer = reply.body
            if answer is None and reply.status == 200:
                reply = _with_token_counts(reply, asked.output_cap, len(content))
                answer = api.answer(reply, asked)
                bill = Bill(reply.input_tokens or 0)
                self.bills.append(bill)
        except Exception as error:
            self.errors.append(error)
            reply = Reply(status=400, text=f"the scripted model: {error!r}")
            answer = None
        await asyncio.sleep(reply.delay)
        if bill and body.get("stream"):
            stream = send_chunks(api.chunks(answer, body, reply.chunk_chars), reply, bill)
            return HttpResponse(200, {"content-type": "text/event-stream", **reply.headers}, stream)
        if bill:
            bill.settle(reply)
        if answer is None:
            answer = {"error": {"message": reply.text or "a scripted error"}}
        raw = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        return HttpResponse(
            reply.status, {"content-type": "application/json", **reply.headers}, raw
        )

    async def _next_reply(self, conversation: Conversation) -> Reply:
        if callable(self._script):
            given = self._script(conversation)
            return as_reply(await given if inspect.isawaitable(given) else given)
        if conversation.step >= len(self._script):
            raise LookupError(f"the script has no reply number {conversation.step + 1}")
        return as_reply(self._script[conversation.step])

    @contextmanager
    def serve(self, host: str = "127.0.0.1", port: int = 0) -> Iterator[str]:
        """Serve from a thread, for workers in other processes. Yields the base URL."""
        listener = socket.create_server((host, port), backlog=_BACKLOG)
        with (
            start_blocking_portal() as portal,
            portal.wrap_async_context_manager(self._serving(listener)),
        ):
            yield f"http://{host}:{listener.getsockname()[1]}/v1"

    @asynccontextmanager
    async def _serving(self, listener: socket.socket) -> AsyncIterator[None]:
        async def handle(request: web.Request) -> web.StreamResponse:
            answer = await self._respond(request.path, await request.read(), request.headers)
            if isinstance(answer.body, bytes):
                return web.Response(status=answer.status, headers=answer.headers, body=answer.body)
            return await _send_stream(request, answer.headers, answer.body)

        app = web.Application(client_max_size=_MAX_REQUEST_BYTES)
        app.router.add_post("/{path:.*}", handle)
        runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
        await runner.setup()
        try:
            await web.SockSite(runner, listener, backlog=_BACKLOG).start()
            yield
        finally:
            await runner.cleanup()


async def _send_stream(
    request: web.Request, headers: dict[str, str], stream: AsyncIterator[bytes]
) -> web.StreamResponse:
    response = web.StreamResponse(headers=headers)
    try:
        await response.prepare(request)
        async for content in stream:
            await response.write(content)
    except ConnectionError:  # The script has cut the stream off, or the caller has gone.
        if request.transport:
            request.transport.close()
    return response


def _with_token_counts(reply: Reply, cap: int | None, request_bytes: int) -> Reply:
    """Return the reply with its token counts, cut off if it would pass the output cap."""
    input_tokens = reply.input_tokens
    if input_tokens is None:
        input_tokens = request_bytes // BYTES_PER_TOKEN
    output_tokens = reply.output_tokens
    if output_tokens is None:
        written = len(reply.text) + sum(len(call.tool + call.text) for call in reply.calls)
        output_tokens = written // BYTES_PER_TOKEN + 1
    if cap is not None and output_tokens > cap:
        text = reply.text[: cap * BYTES_PER_TOKEN]
        reply = replace(reply, text=text, calls=(), finish_reason="length")
        output_tokens = cap
    return replace(reply, input_tokens=input_tokens, output_tokens=output_tokens)


def _check_history(messages: list[Json]) -> None:
    """Raise `ValueError` unless each call has its own id, an object of arguments and a result."""
    used: set[str] = set()
    unanswered: set[str] = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                raise ValueError(f"the result of {message['tool_call_id']!r} answers no open call")
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            break
        for call in message.get("tool_calls") or ():
            if not call["id"] or call["id"] in used:
                raise ValueError(f"the call id {call['id']!r} is empty or used twice")
            if not isinstance(json.loads(call["function"]["arguments"]), dict):
                raise ValueError(f"the arguments of {call['id']!r} are not an object")
            used.add(call["id"])
            unanswered.add(call["id"])
    if unanswered:
        raise ValueError(f"the call {min(unanswered)!r} has no result")
