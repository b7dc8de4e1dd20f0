"""A user's program, written against release 0.2.0. Add to it, and change nothing in it."""

import asyncio
import json
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import timedelta

from runkeel import (
    Agent,
    Approval,
    Deferred,
    Fatal,
    Model,
    Price,
    Retryable,
    Schedule,
    Sleep,
    Tenant,
    ToolContext,
    tool,
)
from runkeel.testing import Call, Conversation, Harness, Reply, ScriptedModel

# A reply that began with JSON would be held back from a stream, since it might be a call.
PREAMBLE = "This is all that I have seen: "


@dataclass
class World:
    """What the tools act on, and the provider of the models.

    While it `has_trouble`, two of the models and two of the tools fail, and a streamed reply
    stalls. While it is `frozen`, a call that has had its effect never ends, nor does an answer.
    """

    motto: str
    has_trouble: bool = False
    frozen: bool = False
    stuck: int = 0
    effects: list[str] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)

    async def act(self, ctx: ToolContext, effect: str) -> str:
        self.effects.append(effect)
        self.keys[effect] = ctx.idempotency_key
        await self._stick_if_frozen()
        return f"{effect}: done"

    async def _stick_if_frozen(self) -> None:
        if self.frozen:
            self.stuck += 1
            await asyncio.Event().wait()

    async def script(self, conversation: Conversation):
        """An input is a list of calls. The answer tells, as JSON, all that the model has seen."""
        if self.has_trouble and conversation.body["model"] == "down":
            return Reply(status=503)
        if self.has_trouble and conversation.body["model"] == "busy":
            return Reply(status=429, headers={"retry-after": "600"})
        calls, results = json.loads(conversation.input), conversation.results
        if len(results) < len(calls):
            name, arguments = calls[len(results)]
            return Call(name, **arguments)
        await self._stick_if_frozen()
        seen = {
            "results": results,
            "turns": sum(message["role"] == "user" for message in conversation.messages),
            "instructions": conversation.instructions,
            "has_file": "data:application/pdf;base64," in json.dumps(conversation.body),
        }
        pause_after = len(PREAMBLE) if self.has_trouble else None
        return Reply(text=PREAMBLE + json.dumps(seen), pause_after=pause_after)


@tool(effect="idempotent")
async def export(ctx: ToolContext[World], order: str) -> Deferred:
    """Start an export, whose result comes later."""
    await ctx.deps.act(ctx, f"export {order}")
    return Deferred(timeout=timedelta(minutes=30 if order == "never" else 24 * 60))


@tool(effect="read")
def wait(minutes: int) -> Sleep:
    """Come back later."""
    return Sleep(timedelta(minutes=minutes), result="awake")


@tool(approval=Approval(quorum=2, approvers=["ann", "bob", "cem"]))
async def pay(ctx: ToolContext[World], order: str) -> str:
    """Pay, once two people have agreed."""
    return await ctx.deps.act(ctx, f"pay {order} by {' and '.join(sorted(ctx.approved_by))}")


@tool(rate="1/h")
async def remind(ctx: ToolContext[World], order: str) -> str:
    """Remind a supplier."""
    return await ctx.deps.act(ctx, f"remind {order}")


@tool(effect="idempotent", max_concurrency=1)
async def label(ctx: ToolContext[World], order: str) -> str:
    """Print a label on the only printer."""
    return await ctx.deps.act(ctx, f"label {order}")


@tool
async def ship(ctx: ToolContext[World], order: str) -> str:
    """Ship an order."""
    return await ctx.deps.act(ctx, f"ship {order}")


@tool
async def book(ctx: ToolContext[World], order: str) -> str:
    """Book an order in the ledger."""
    if ctx.deps.has_trouble:
        raise Fatal("the ledger is closed")
    return await ctx.deps.act(ctx, f"book {order}")


@tool(effect="read")
def quote(ctx: ToolContext[World], order: str) -> str:
    """Get today's price."""
    if ctx.deps.has_trouble:
        raise Retryable("today's prices are not out yet", after=timedelta(minutes=30))
    return f"quote {order}: done"


def _model(name: str) -> Model:
    price = Price(input=1, output=2)
    return Model(name, price=price, patience=timedelta(days=1), attachment_tokens=1000)


courier = Agent(name="courier", model=_model("small"), tools=[export])
desk = Agent(
    name="desk",
    version="v1",
    model=_model("small"),
    instructions=lambda ctx: ctx.deps.motto,
    tools=[export, wait, pay, remind, label, ship, book, quote, courier],
)
agents = [
    desk,
    replace(desk, version="v2", share=0, instructions="Be the canary."),
    Agent(name="on-a-model-that-is-down", model=_model("down")),
    Agent(name="on-a-model-that-is-busy", model=_model("busy")),
]
schedules = [
    Schedule("hourly", agent="desk", input=[], every=timedelta(hours=1)),
    Schedule("yearly", agent="desk", input=[], cron="0 9 1 JAN *", timezone="Europe/Oslo"),
]


def harness_on(url: str, world: World) -> Harness:
    return Harness(
        agents,
        ScriptedModel(world.script),
        tenants={"default": Tenant(budget_usd=100)},
        lifespan=lambda: nullcontext(world),
        schedules=schedules,
        database_url=url,
    )
