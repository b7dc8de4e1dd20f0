"""Agents and a script in which a run's input chooses what happens to it."""

import asyncio
import logging

from runkeel import (
    Agent,
    Approval,
    Limits,
    Model,
    Price,
    Repair,
    Retryable,
    Tenant,
    ToolContext,
    tool,
)
from runkeel.testing import Call, Reply, ScriptedModel

SECRET = "planted-7f3a"
MODEL = Model("clerk-1", price=Price(input=2, output=8, cached_input=1), max_output_tokens=100)
USAGE = {"input_tokens": 100, "cached_tokens": 40, "output_tokens": 10}
STEP_COST = 0.00024
_stumbled = set()


@tool(effect="read")
async def look_up(ctx: ToolContext, order: str) -> str:
    """Look up an order."""
    if order == "busy" and ctx.run_id not in _stumbled:
        _stumbled.add(ctx.run_id)
        raise Retryable(f"busy {SECRET}")
    return f"{order} is paid by {SECRET}"


@tool(effect="idempotent", approval=True)
async def refund(order: str) -> str:
    """Refund an order."""
    return "refunded"


@tool(effect="idempotent", approval=Approval(quorum=2))
async def write_off(order: str) -> str:
    """Write an order off."""
    return "written off"


@tool
async def ship(order: str) -> str:
    """Ship an order. It breaks in each way that could put an exception's text in a log."""
    error = RuntimeError(f"the carrier refused {SECRET}")
    logging.getLogger("carrier").error("shipping failed: %s", error, exc_info=error)
    logging.getLogger("carrier").debug("sending %s", order)
    asyncio.get_running_loop().call_soon(int, SECRET)
    raise error


def polite(ctx, text):
    return f"no rudeness, {SECRET}" if text.startswith("rude") else None


def complete(ctx, output):
    if output == "draft":
        raise Repair(f"finish it, {SECRET}")


helper = Agent(name="helper", model=MODEL, description="Looks things up.", tools=[look_up])
shop = Agent(
    name="shop",
    model=MODEL,
    instructions=f"Serve the customer. {SECRET}",
    tools=[look_up, refund, write_off, ship, helper],
    limits=Limits(max_steps=3),
    input_guardrails=[polite],
    output_guardrails=[complete],
)
tenants = {"default": Tenant(), "capped": Tenant(budget_usd="0.01", period="day")}

_CALLS = {
    "plain": [Call("look_up", order=SECRET)],
    "busy": [Call("look_up", order="busy")],
    "invent": [Call(f"tool_{SECRET}")],
    "refund": [Call("refund", order=SECRET)],
    "forgive": [Call("write_off", order=SECRET)],
    "ship": [Call("ship", order=SECRET)],
    "endless": [Call("look_up", order=str(n)) for n in range(3)],
    "delegate": [Call("helper", task="plain"), Call("refund", order=SECRET)],
}


def scripted() -> ScriptedModel:
    seen = set()

    def script(conversation):
        kind, first = conversation.input.split()[0], conversation.input not in seen
        seen.add(conversation.input)
        if kind == "outage" and first:
            return Reply(status=500, text=f"down {SECRET}")
        if kind == "badkey":
            return Reply(status=401, text=f"wrong key {conversation.headers['authorization']}")
        if kind == "stuck" and first:
            return Reply(delay=600)
        if conversation.step < len(calls := _CALLS.get(kind, ())):
            return Reply(calls=[calls[conversation.step]], **USAGE)
        return Reply(text="draft" if kind == "sloppy" else f"done {SECRET}", **USAGE)

    return ScriptedModel(script)
