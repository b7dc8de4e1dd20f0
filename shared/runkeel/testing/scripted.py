"""A model that follows a script, behind the real openai client."""

import asyncio
import inspect
import json
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from aiohttp import web

from runkeel.core.jsontext import Json
from runkeel.testing import chat_server, responses_server
from runkeel.testing.script import Conversation, Reply, Script, as_reply

_BYTES_PER_TOKEN = 4


class ScriptedModel:
    """Answers on both APIs like a strict provider: history that one would refuse gets a 400.

    A list of replies is indexed by the number of replies already in the conversation, so it
    serves any number of runs and survives restarts. A function is given each `Conversation`.
    """

    def __init__(self, script: Script) -> None:
        self._script = script
        self.requests: list[Conversation] = []
        self.errors: list[Exception] = []  # Raised by the script, and answered with a 400.

    async def _respond(
        self, path: str, content: bytes, headers: Mapping[str, str]
    ) -> tuple[int, dict[str, str], bytes]:
        body = json.loads(content)
        api = responses_server if path.endswith("/responses") else chat_server
        offered = (tool for tool in body.get("tools", ()) if tool["type"] == "function")
        tools = [tool.get("function", tool)["name"] for tool in offered]
        headers = {name.lower(): value for name, value in headers.items()}
        try:
            self.requests.append(asked := Conversation(api.messages_of(body), tools, body, headers))
            _check_history(asked.messages)
            reply = await self._next(asked)
            answer = reply.body
            if answer is None and reply.status == 200:
                answer = api.answer(_metered(reply, asked.output_cap, len(content)), asked)
        except Exception as error:
            self.errors.append(error)
            reply, answer = Reply(status=400, text=f"the scripted model: {error!r}"), None
        await asyncio.sleep(reply.delay)
        if answer is None:
            answer = {"error": {"message": reply.text or "a scripted error"}}
        raw = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        return reply.status, {"content-type": "application/json", **reply.headers}, raw

    async def _next(self, conversation: Conversation) -> Reply:
        if callable(self._script):
            given = self._script(conversation)
            return as_reply(await given if inspect.isawaitable(given) else given)
        if conversation.step >= len(self._script):
            raise LookupError(f"the script has no reply number {conversation.step + 1}")
        return as_reply(self._script[conversation.step])

    @contextmanager
    def serve(self, host: str = "127.0.0.1", port: int = 0) -> Iterator[str]:
        """Serve from a thread, for workers in other processes. Yields the base URL."""

        async def handle(request: web.Request) -> web.Response:
            asked = (request.path, await request.read(), request.headers)
            status, headers, body = await self._respond(*asked)
            return web.Response(status=status, headers=headers, body=body)

        async def work() -> None:
            app = web.Application(client_max_size=2**28)
            app.router.add_post("/{path:.*}", handle)
            runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
            await runner.setup()
            await web.SockSite(runner, listener, backlog=4096).start()
            await asyncio.to_thread(stop.wait)
            await runner.cleanup()

        listener, stop = socket.create_server((host, port), backlog=4096), threading.Event()
        thread = threading.Thread(target=lambda: asyncio.run(work()), daemon=True)
        thread.start()
        try:
            yield f"http://{host}:{listener.getsockname()[1]}/v1"
        finally:
            stop.set()
            thread.join()


def _metered(reply: Reply, cap: int | None, size: int) -> Reply:
    """The reply with its token counts, cut off if it would pass the output cap."""
    given = size // _BYTES_PER_TOKEN if reply.input_tokens is None else reply.input_tokens
    written = len(reply.text) + sum(len(call.tool + call.text) for call in reply.calls)
    made = written // _BYTES_PER_TOKEN + 1 if reply.output_tokens is None else reply.output_tokens
    if cap is not None and made > cap:
        text = reply.text[: cap * _BYTES_PER_TOKEN]
        reply, made = replace(reply, text=text, calls=(), finish_reason="length"), cap
    return replace(reply, input_tokens=given, output_tokens=made)


def _check_history(messages: list[Json]) -> None:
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
