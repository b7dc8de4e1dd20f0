"""A user's program, written against the first release. Add to it, and change nothing in it."""

import asyncio
import json
from dataclasses import dataclass, field

from pydantic import BaseModel

from runkeel import Agent, Approval, Limits, Memory, Model, Price, Tenant, ToolContext, tool
from runkeel.testing import Call, Conversation, Reply
from runkeel.toolkits import Workspace


@dataclass
class World:
    """What the tools act on. While it is `frozen`, a call of theirs or the model's never ends."""

    effects: list[list[str]] = field(default_factory=list)
    frozen: bool = False
    stuck: int = 0

    async def act(self, *effect: str) -> str:
        self.effects.append(list(effect))
        await self.pause()
        return f"{effect[0]} {effect[1]}: done"

    async def pause(self) -> None:
        if self.frozen:
            self.stuck += 1
            await asyncio.Event().wait()

    async def script(self, conversation: Conversation):
        """An input is a list of calls. The answer tells all that the model has seen."""
        calls, results = json.loads(conversation.input), conversation.results
        if len(results) < len(calls):
            name, arguments = calls[len(results)]
            return Reply(calls=[Call(name, **arguments)], reasoning="opaque")
        await self.pause()
        turns = sum(m["role"] == "user" for m in conversation.messages) - bool(conversation.notes)
        return {"results": results, "turns": turns, "knows_oslo": "Oslo" in conversation.notes}


@tool(effect="read")
def look(order: str) -> dict:
    """Look up an order."""
    return {"order": order, "cents": 1200}


@tool(effect="write")
async def mail(ctx: ToolContext, order: str) -> str:
    """Write to the customer."""
    return await ctx.deps.act("mail", order)


@tool(effect="idempotent")
async def charge(ctx: ToolContext, order: str) -> str:
    """Charge the customer."""
    return await ctx.deps.act("charge", order, ctx.idempotency_key)


@tool(approval=Approval(approvers=["lead"]), key=lambda ctx, args: args["order"])
async def refund(ctx: ToolContext, order: str, cents: int = 1200) -> str:
    """Refund an order."""
    return await ctx.deps.act("refund", order)


class Notes(BaseModel):
    city: str | None = None


class Seen(BaseModel):
    results: list[str]
    turns: int
    knows_oslo: bool


model = Model("small", api="responses", price=Price(input=1, output=2))
clerk = Agent(name="clerk", model=model, tools=[refund])
shop = Agent(
    name="shop",
    model=model,
    tools=[look, mail, charge, refund, clerk, Workspace()],
    limits=Limits(max_steps=6, max_cost_usd="0.5"),
    output=Seen,
    state=Notes,
    memory=Memory(writable=["city"]),
    input_guardrails=[lambda ctx, given: isinstance(given, list)],
    ask=True,
)
tenants = {"default": Tenant(budget_usd=100)}
