"""What the worker behind the tests of the console's figures and operations serves."""

import asyncio
import json
import os
from collections.abc import Mapping
from pathlib import Path

from runkeel import Agent, Deferred, Limits, Model, Price, Schedule, Tenant, tool
from tests.e2e.console.agents import MODEL, get_order, refund

FOLDER = Path(os.environ["TEST_FOLDER"])


class TenantsInFiles(Mapping):
    """Every tenant, with the limits in its file if it has one. A change applies at once."""

    def __getitem__(self, name):
        path = FOLDER / f"{name}.json"
        return Tenant(**json.loads(path.read_text())) if path.exists() else Tenant()

    def __iter__(self):
        return iter(())

    def __len__(self):
        return 0


@tool
async def post_ledger(entry: str) -> str:
    """Write to a ledger, which takes until the test lets it end."""
    (FOLDER / f"{entry}.began").touch()
    while not (FOLDER / f"{entry}.may-end").exists():
        await asyncio.sleep(0.05)
    return "posted"


@tool(effect="idempotent")
def export(month: str) -> Deferred:
    """Start an export."""
    return Deferred(timeout=7200)


tenants = TenantsInFiles()
clerk = Agent(name="clerk", model=MODEL, tools=[get_order])
support = Agent(
    name="support",
    model=MODEL,
    tools=[clerk, get_order, refund, post_ledger, export],
    limits=Limits(max_steps=3),
    give_up=True,
)
homemade = Agent(name="homemade", model="a-model-with-no-price")
patient = Agent(
    name="patient", model=Model("shaky", price=Price(input=10, output=10), patience=3600)
)
yearly = Schedule(
    "year-end", agent="clerk", input="Close the year.", cron="0 0 29 2 *", tenant="hq"
)
