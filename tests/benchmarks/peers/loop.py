"""The agent loop that the peers share.

They get the cheapest call that the openai client offers, `post` on aiohttp, so that a difference
comes from the system and not from the client.
"""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from openai import AsyncOpenAI, DefaultAioHttpClient

from tests.benchmarks.task import INSTRUCTIONS, MAX_STEPS, MODEL, record

Message = dict[str, Any]

LOOKUP = {
    "name": "lookup",
    "description": "Return the record stored under a key.",
    "parameters": {
        "type": "object",
        "properties": {"key": {"type": "string"}},
        "required": ["key"],
    },
}


UNKNOWN = "This call was cut off, and may or may not have taken effect."


@dataclass
class RepeatGuard:
    """Keeps a peer from running a tool twice, which is what runkeel promises for a `write`.

    DBOS and LangGraph run a step again if it was cut off. But both can commit the model's reply
    before the tool starts, and after a crash they replay that reply and do not ask again. So a
    call may run only if this very process heard it from the model. This costs no commit, and so
    is the fastest form that we found. A call that is refused is reported to the model as unknown.
    """

    is_on: bool = False
    _heard: set[str] = field(default_factory=set)

    def hear(self, reply: Message) -> Message:
        if self.is_on:
            self._heard.update(call["id"] for call in reply.get("tool_calls") or ())
        return reply

    def admits(self, call: Message) -> bool:
        if not self.is_on:
            return True
        was_heard = call["id"] in self._heard
        self._heard.discard(call["id"])
        return was_heard


@dataclass(frozen=True)
class Config:
    """The servers that a peer is to use, and the guard around its tool."""

    model_url: str
    database_url: str  # An empty database, made for this measurement.
    guard: RepeatGuard = field(default_factory=RepeatGuard)


def first_messages(prompt: str) -> list[Message]:
    return [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": prompt}]


def request(messages: list[Message], tool: dict = LOOKUP) -> dict[str, Any]:
    tools = [{"type": "function", "function": tool}]
    return {"model": MODEL, "messages": messages, "tools": tools}


def make_client(config: Config) -> AsyncOpenAI:
    return AsyncOpenAI(
        base_url=config.model_url,
        api_key="unused",
        max_retries=0,
        http_client=DefaultAioHttpClient(),
    )


def look_up(call: Message, guard: RepeatGuard) -> Message:
    key = json.loads(call["function"]["arguments"])["key"]
    return tool_result(call, record(key) if guard.admits(call) else UNKNOWN)


def tool_result(call: Message, content: str) -> Message:
    return {"role": "tool", "tool_call_id": call["id"], "content": content}


@dataclass
class Steps:
    """The two steps of the agent, which each peer makes durable in its own way."""

    client: AsyncOpenAI
    guard: RepeatGuard
    tool = LOOKUP

    async def call_model(self, messages: list[Message]) -> Message:
        body = request(messages, self.tool)
        reply = await self.client.post("/chat/completions", body=body, cast_to=object)
        return self.guard.hear(reply["choices"][0]["message"])

    async def call_tool(self, call: Message) -> Message:
        return look_up(call, self.guard)


async def agent_loop(
    prompt: str,
    model_step: Callable[[list[Message]], Awaitable[Message]],
    tool_step: Callable[[Message], Awaitable[Message]],
) -> str:
    messages = first_messages(prompt)
    for _ in range(MAX_STEPS):
        reply = await model_step(messages)
        if not reply.get("tool_calls"):
            return reply["content"]
        messages.append(reply)
        for call in reply["tool_calls"]:
            messages.append(await tool_step(call))
    raise RuntimeError("too many steps")
