"""Agents that do as their input says, to put every kind of moment before the command line."""

import asyncio
import json

from pydantic import BaseModel

from runkeel import Agent, Approval, Memory, Tenant, tool
from runkeel.testing import Call, Reply
from runkeel.toolkits import Workspace

STEP_USD = "0.0012"  # 1,000 input and 100 output tokens.


def orders(*steps, say=None):
    """Return an input that has `script` take these steps, and then `say` something.

    A step is a `[tool, arguments]`, or a list of them for one reply.
    """
    return json.dumps({"steps": steps, "say": say})


def script(conversation):
    """Play a model that follows `orders`, and repeats any other input."""
    given = {"steps": [], "say": f"You said: {conversation.input}"}
    if conversation.input.startswith('{"steps"'):
        given = json.loads(conversation.input)
    tokens = {"input_tokens": 1000, "output_tokens": 100}
    calls_so_far = 0
    for step in given["steps"]:
        calls = step if isinstance(step[0], list) else [step]
        calls_so_far += len(calls)
        if calls_so_far > len(conversation.results):
            return Reply(calls=[Call(name, **arguments) for name, arguments in calls], **tokens)
    return Reply(text=given["say"] or " | ".join(conversation.results), **tokens)


@tool(effect="read")
def echo(text: str) -> str:
    """Return the text."""
    return text


@tool(approval=Approval(summary=lambda ctx, args: f"Pay {args['to']}"))
def pay(to: str, cents: int) -> str:
    """Pay somebody."""
    return f"paid {cents} to {to}"


@tool(timeout=0.01)
async def send_mail(to: str) -> str:
    """Never return, so that the outcome is unknown."""
    return await asyncio.Future()


class Notes(BaseModel):
    """The desk agent's state."""

    city: str | None = None


MODEL = "gpt-5.4-mini"
helper = Agent(name="helper", model=MODEL, tools=[echo, pay])
desk = Agent(
    name="desk",
    model=MODEL,
    tools=[echo, pay, send_mail, helper, Workspace()],
    state=Notes,
    memory=Memory(writable=["city"]),
    ask=True,
)
planner = Agent(name="planner", model=MODEL, tools=[desk], plan=True)


def tenants(name):
    return Tenant(budget_usd="1") if name.startswith("capped") else Tenant()
