"""The agent loop that the peers share.

They get the cheapest call that the openai client offers, `post` on aiohttp, so that a difference
comes from the system and not from the client.
"""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Config:
    """The servers that a peer is to use."""

    model_url: str
    database_url: str  # An empty database, made for this measurement.


def first_messages(prompt: str) -> list[Message]:
    return [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": prompt}]


def request(messages: list[Message]) -> dict[str, Any]:
    tools = [{"type": "function", "function": LOOKUP}]
    return {"model": MODEL, "messages": messages, "tools": tools}


def make_client(config: Config) -> AsyncOpenAI:
    return AsyncOpenAI(
        base_url=config.model_url,
        api_key="unused",
        max_retries=0,
        http_client=DefaultAioHttpClient(),
    )


async def call_model(client: AsyncOpenAI, messages: list[Message]) -> Message:
    reply = await client.post("/chat/completions", body=request(messages), cast_to=object)
    return reply["choices"][0]["message"]


def call_tool(call: Message) -> Message:
    key = json.loads(call["function"]["arguments"])["key"]
    return {"role": "tool", "tool_call_id": call["id"], "content": record(key)}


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
