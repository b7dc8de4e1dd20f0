"""An agent whose tool starts a job and defers its result."""

import asyncio
from datetime import timedelta

from pydantic import BaseModel

from runkeel import Deferred, Limits, ToolContext, tool
from runkeel.testing import Call
from tests.support.agents import agent, events_named

HOUR = timedelta(hours=1)
NO_SUCH_KEY = "0" * 32


class Exports(BaseModel):
    started: int = 0
    files: list[str] = []


class Service:
    """Records the keys of its jobs. `meanwhile` runs after a job starts, inside the tool."""

    def __init__(self, meanwhile=None):
        self.jobs = []
        self.meanwhile = meanwhile

    def tool(self, **options):
        async def export(ctx: ToolContext, month: str = "May"):
            """Export a month."""
            self.jobs.append(ctx.idempotency_key)
            if options.get("effect") != "read":
                ctx.state.started += 1
            answer = await self.meanwhile(ctx) if self.meanwhile else None
            return answer or Deferred(timeout=HOUR)

        if options.get("effect") != "read":
            options["on_done"] = lambda ctx, args, result: ctx.state.files.append(result)
        return tool(export, **options)

    def agent(self, *others, name="agent", limits=None, **options):
        limits = limits or Limits()
        return agent(self.tool(**options), *others, name=name, state=Exports, limits=limits)


def export_once(conversation):
    return Call("export") if conversation.input == "go" and not conversation.results else "ok"


def by_month(ctx, args):
    return args["month"]


def rejections(harness):
    return [data["error"]["code"] for data in events_named(harness, "command.rejected")]


async def never_returns(ctx):
    await asyncio.Future()
