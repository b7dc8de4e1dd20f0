"""The agents that old and new workers both serve, so they use only what 0.1.0 has."""

import asyncio
import json
import os
import time
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import runkeel
from runkeel import Agent, Approval, Model, Price, ToolContext, ToolError, tool
from runkeel.testing import Call, Conversation


def note_effect(tool_name: str, order: str) -> str:
    """Add an effect to the ledger, with the release that made it, and return the tool's result."""
    with open(os.environ["TEST_LEDGER"], "a") as ledger:
        ledger.write(f"{tool_name} {order} {os.environ['TEST_RELEASE']}\n")
    return f"{tool_name} {order}: done"


def is_let_go() -> bool:
    return Path(os.environ["TEST_LEDGER"]).with_name("let-go").exists()


@tool
async def pay(order: str) -> str:
    """Pay for an order."""
    result = note_effect("pay", order)
    await asyncio.sleep(0.2)
    return result


@tool(key=lambda ctx, args: args["order"])
def charge(order: str) -> str:
    """Charge for an order, once."""
    return note_effect("charge", order)


@tool(approval=True)
def refund(order: str) -> str:
    """Refund an order."""
    return note_effect("refund", order)


# The upgrade comes with a deploy that asks for a second person.
@tool(approval=True if os.environ.get("TEST_RELEASE") == "0.1.0" else Approval(quorum=2))
def wire(order: str) -> str:
    """Wire the money for an order."""
    return note_effect("wire", order)


@tool(timeout=600)
async def hold(order: str) -> str:
    """Stay in mid-effect until the test lets go."""
    result = note_effect("hold", order)
    while not is_let_go():
        await asyncio.sleep(0.02)
    return result


@tool(effect="idempotent", timeout=600)
async def block(order: str) -> str:
    """Block the worker's event loop until the test lets go."""
    result = note_effect("block", order)
    while not is_let_go():
        time.sleep(0.02)
    return result


@tool(effect="idempotent", key=lambda ctx, args: (args["order"], args["amount"]), timeout=600)
async def transfer(ctx: ToolContext, order: str, amount: Decimal) -> str:
    """Transfer an amount, under a key that 0.1.0 hashed by its spelling."""
    result = note_effect(ctx.idempotency_key, order)
    while order == "held" and not is_let_go():
        await asyncio.sleep(0.02)
    return result


@tool(approval=True, **({"rate": "1/s"} if os.environ.get("TEST_RELEASE") == "new" else {}))
def remind(order: str) -> float:
    """Send a reminder, and say when. The deploy that upgrades also gives this tool a rate."""
    return time.monotonic()


@tool(effect="read")
def look_up(order: str) -> str:
    """Fail to find an order."""
    raise ToolError(f"there is no order {order}")


@tool
def export(order: str, later: str):
    """Start an export, and then defer or sleep. Only a new worker gets to run this."""
    note_effect("export", order)
    return runkeel.Deferred() if later == "defer" else runkeel.Sleep(timedelta(seconds=0.5))


model = Model("scripted", price=Price(input=1, output=2))
clerk = Agent(name="clerk", model=model, tools=[refund])
shop = Agent(
    name="shop",
    model=model,
    tools=[pay, charge, refund, wire, hold, block, transfer, remind, look_up, export, clerk],
    ask=True,
)

if "TEST_SCHEDULE" in os.environ and os.environ["TEST_RELEASE"] == "new":
    from runkeel import Schedule

    beat = Schedule("beat", agent=shop, input=[], every=1)


def call(tool_name: str, **arguments) -> dict:
    """Return one item of a run's input, which is the list of calls that the model is to make."""
    return {"tool": tool_name, "arguments": arguments}


def script(conversation: Conversation) -> Call | dict:
    """Make the listed calls in turn, then answer with their results and the number of turns."""
    calls, results = json.loads(conversation.input), conversation.results
    if len(results) < len(calls):
        next_call = calls[len(results)]
        return Call(next_call["tool"], **next_call["arguments"])
    turns = sum(message["role"] == "user" for message in conversation.messages)
    return {"results": results, "turns": turns}
