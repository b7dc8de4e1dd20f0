"""Two releases of one module, chosen by TEST_VERSION. The second changes `credit`."""

import asyncio
import os

from runkeel import Agent, tool
from tests.integration.data.agents import MODEL, note_effect

VERSION = os.environ["TEST_VERSION"]


@tool
async def pay(order: str) -> str:
    """Pay for an order."""
    note_effect(f"pay {order} {VERSION}")
    await asyncio.sleep(0.25)
    return "paid"


@tool(approval=True)
def refund(order: str) -> str:
    """Refund an order."""
    note_effect(f"refund {order} {VERSION}")
    return "refunded"


if VERSION == "old":

    @tool(approval=True)
    def credit(order: str) -> str:
        """Credit an order."""
        note_effect(f"credit {order} old")
        return "credited"

else:

    @tool(approval=True)
    def credit(order: str, currency: str = "EUR") -> str:
        """Credit an order."""
        note_effect(f"credit {order} new")
        return "credited"

    newcomer = Agent(name="newcomer", model=MODEL, tools=[pay])

clerk = Agent(name="clerk", model=MODEL, instructions=VERSION, tools=[pay, refund, credit])
