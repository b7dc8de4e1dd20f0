"""What the tests of what-ifs share: tools that note what they did, and a model to call them."""

from datetime import timedelta

from pydantic import BaseModel
from sqlalchemy import select

from runkeel import Deferred, Sleep, tool
from runkeel.reports.comparison import read_comparison
from runkeel.reports.story import read_story
from runkeel.store import tables
from runkeel.testing import Call, Reply
from tests.integration.versions.shop import support
from tests.support.databases import database_of

PATIENCE = 30


class Account(BaseModel):
    refunded: int = 0


class Shop:
    """Tools that note what they really did."""

    def __init__(self):
        self.done = []
        self.stock = "none left"

        @tool(effect="read")
        async def look() -> str:
            return self.stock

        def count(ctx, args, result):
            ctx.state.refunded += args["cents"]

        @tool(effect="write", approval=True, key=lambda ctx, args: "order", on_done=count)
        async def refund(cents: int) -> str:
            self.done.append(f"refund {cents}")
            return "refunded"

        @tool(effect="idempotent")
        async def mail() -> str:
            self.done.append("mail")
            return "sent"

        @tool(effect="read", approval=True)
        async def peek() -> str:
            self.done.append("peek")
            return "a secret"

        @tool(effect="read")
        async def export() -> Deferred:
            return Deferred(timeout=600)

        @tool(effect="read")
        async def nap() -> Sleep:
            return Sleep(timedelta(days=1), result="awake")

        self.tools = [look, refund, mail, peek, export, nap]

    def agents(self, **declared):
        declared = {"tools": self.tools, "state": Account, "ask": True, **declared}
        return [support("v1", **declared), support("v2", 0, **declared)]


def script(conversation):
    """Call the tools that the input names, in turn. The version v2 refunds more."""
    tools, made = conversation.input.split(), len(conversation.results)
    if made >= len(tools):
        return f"{conversation.instructions.split('.')[0]}. Done."
    arguments = {
        "refund": {"cents": 9 if "v2" in conversation.instructions else 5},
        "ask": {"question": "Why?"},
        "clerk": {"task": "ask mail"},
    }
    call = Call(tools[made], **arguments.get(tools[made], {}))
    return Reply(calls=[call], input_tokens=900, output_tokens=100)


async def what_if(harness, run_id, new_run_id=None, **options):
    new_run_id = await harness.client.what_if(run_id, new_run_id, wait=PATIENCE, **options)
    return await harness.get(new_run_id)


async def compare(harness, run):
    async with database_of(harness).read() as connection:
        return await read_comparison(
            connection, await read_story(connection, "default", run.run_id)
        )


def results_in(comparison, side="what_if"):
    moments = (moment for pair in comparison.steps for moment in getattr(pair, side))
    return [(each.tool, each.outcome) for each in moments if each.kind == "result"]


async def rows_of(harness, *names):
    async with database_of(harness).read() as connection:
        return {
            name: set(await connection.execute(select(getattr(tables, name)))) for name in names
        }
