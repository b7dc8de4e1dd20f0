"""An agent whose tool writes each call in a file, which several worker processes share."""

import os

from runkeel import Agent, Limits, ToolContext, tool

CALLS_OF_A_RUN = 4


@tool
async def pay(ctx: ToolContext, number: int) -> str:
    """Pay."""
    with open(os.environ["TEST_LEDGER"], "a") as ledger:
        ledger.write(f"{ctx.run_id} {number}\n")
    return "paid"


clerk = Agent(name="clerk", model="m", tools=[pay], limits=Limits(max_steps=CALLS_OF_A_RUN + 1))
