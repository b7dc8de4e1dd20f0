"""What the tests of both APIs share."""

from contextlib import asynccontextmanager

import httpx2
from aiohttp import web

from runkeel import Agent, Model, Price, tool
from runkeel.models.endpoint import Endpoint
from runkeel.models.limiters import Limiters
from runkeel.store.clock import Clock
from runkeel.testing import Harness, Reply, ScriptedModel
from tests.support.network import HOST, free_port

APIS = ("chat", "responses")
PRICE = Price(input=1, output=2)


class Toolbox:
    """Tools that write down each time they run."""

    def __init__(self):
        self.done = done = []

        @tool(effect="read")
        async def look(what: str = "everything") -> str:
            """Look something up."""
            done.append(what)
            return f"saw {what}"

        @tool(approval=True)
        async def send(what: str) -> str:
            """Send something."""
            done.append(what)
            return f"sent {what}"

        self.tools = [look, send]

    def agent(self, model, **options):
        return Agent(name="desk", model=model, tools=self.tools, **options)


def local_model(api="chat", **options):
    return Model("local", api=api, **{"price": PRICE, **options})


def replying_in_turn(*replies):
    """Return a model that gives the replies in order, whatever it is asked. The last repeats."""
    waiting = list(replies)
    return ScriptedModel(lambda _: waiting.pop(0) if len(waiting) > 1 else waiting[0])


async def run_once(agent, server, **options):
    async with Harness(agent, server) as harness:
        return await harness.run("go", **options)


def error_reply(status, message="no", **fields):
    return Reply(status=status, body={"error": {"message": message, **fields}})


def chat_body(finish_reason="stop", **message):
    return {
        "choices": [{"message": {"role": "assistant", **message}, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10},
    }


def tool_call(arguments="{}", name="look", id="c1", **fields):
    return {
        "id": id,
        "type": "function",
        "function": {"name": name, "arguments": arguments},
    } | fields


def responses_body(*output, **fields):
    usage = {"input_tokens": 100, "output_tokens": 10}
    return {"status": "completed", "output": list(output), "usage": usage} | fields


def message_item(text, **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    return item | {"content": content} | fields


def function_call(arguments="{}", name="look", call_id="c1", **fields):
    item = {"type": "function_call", "id": "fc_1", "call_id": call_id}
    return item | {"name": name, "arguments": arguments} | fields


def reasoning_item(encrypted="gAAAA"):
    return {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": encrypted}


ARGUMENTS = '{"what": "it"}'
SIGNATURE = {"google": {"thought_signature": "AY89\x00é"}}
REPLIES_WITH_EXTRAS = {
    "chat": chat_body(
        "tool_calls",
        content="<think>Safe?</think>\nSending.",
        reasoning_content="It is safe.",
        reasoning_details=[{"type": "reasoning.encrypted", "data": "gAAAA", "index": 0}],
        tool_calls=[tool_call(ARGUMENTS, "send", extra_content=SIGNATURE)],
    ),
    "responses": responses_body(
        reasoning_item(),
        {"type": "novelty", "id": "n_1", "blob": SIGNATURE},
        message_item("Sending.", phase="commentary"),
        function_call(ARGUMENTS, "send", status="completed"),
    ),
}


@asynccontextmanager
async def endpoint_of(model, server):
    """The layer below the engine, for tests that make thousands of calls."""

    async def ask(request):
        status, headers, body = await server._respond(
            request.url.path, request.content, request.headers
        )
        return httpx2.Response(status, headers=headers, content=body)

    async with httpx2.AsyncClient(transport=httpx2.MockTransport(ask)) as http:
        yield Endpoint(model, http, Limiters(Clock()))


@asynccontextmanager
async def raw_server(handle):
    """Serve an aiohttp handler on loopback, and yield its URL."""
    runner, port = web.ServerRunner(web.Server(handle), shutdown_timeout=0.01), free_port()
    await runner.setup()
    await web.TCPSite(runner, HOST, port, backlog=1024).start()
    try:
        yield f"http://{HOST}:{port}"
    finally:
        await runner.cleanup()
