"""A clerk whose model does what the input lists, so that each test brings its own script."""

import asyncio
import json
import os
from pathlib import Path

from pydantic import BaseModel

from runkeel import Agent, Approval, Deferred, Limits, Memory, Model, Price, ToolContext, tool
from runkeel.testing import Call
from runkeel.toolkits import Workspace

MODEL = Model("scripted", price=Price(input=1, output=2), retries=0)


def note_effect(line):
    with open(os.environ["TEST_LEDGER"], "a") as ledger:
        ledger.write(f"{line}\n")


@tool(key=lambda ctx, args: args["order"])
def charge(order: str, note: str = "") -> str:
    """Charge for an order."""
    note_effect(f"charge {order}")
    return f"charged {note}"


@tool(approval=True)
def refund(order: str, note: str = "") -> str:
    """Refund an order."""
    note_effect(f"refund {order}")
    return f"refunded {note}"


@tool(approval=Approval(quorum=2))
def write_off(order: str) -> str:
    """Write an order off."""
    return "written off"


@tool(key=lambda ctx, args: args["order"])
def ship(order: str, note: str = "") -> str:
    """Ship an order, and lose the answer."""
    note_effect(f"ship {order}")
    raise ConnectionError(note)


@tool
async def hold(ctx: ToolContext) -> str:
    """Stay in mid-effect until the test lets go."""
    note_effect(f"hold {ctx.run_id}")
    while not Path(os.environ["TEST_LEDGER"]).with_name("released").exists():
        await asyncio.sleep(0.02)
    return "released"


@tool
def export() -> Deferred:
    """Start an export."""
    return Deferred()


class Customer(BaseModel):
    address: str = ""
    colour: str = ""


helper = Agent(name="helper", model=MODEL, tools=[refund, Workspace()])
clerk = Agent(
    name="clerk",
    model=MODEL,
    tools=[charge, refund, write_off, ship, hold, export, helper, Workspace()],
    state=Customer,
    memory=Memory(writable=["address", "colour"]),
    limits=Limits(max_steps=20),
    ask=True,
)


def do(tool, **arguments):
    return {"tool": tool, "arguments": arguments}


def script(conversation):
    """Make the listed calls, then answer with the last result. Any other input is echoed."""
    try:
        steps = json.loads(conversation.input)
    except ValueError:
        return conversation.input
    if "repeat" in steps:
        return steps["repeat"] * steps["times"]
    results = conversation.results
    if len(results) == len(steps):
        return results[-1]
    return Call(steps[len(results)]["tool"], **steps[len(results)]["arguments"])
