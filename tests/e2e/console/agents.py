"""What the worker behind the console's tests serves."""

from dataclasses import replace

from pydantic import BaseModel

from runkeel import Agent, Approval, Limits, Memory, Model, Price, Tenant, ToolError, tool
from runkeel.toolkits import Workspace

# A thousand tokens cost a cent.
MODEL = Model("scripted", price=Price(input=10, output=10), attachment_tokens=1000)


@tool(effect="read")
def get_order(order_id: str) -> dict:
    """Look up one order."""
    return {"order_id": order_id, "item": "Stoneware teapot", "paid_cents": 14900}


def within_the_price(ctx, args):
    if args["cents"] > 14900:
        raise ToolError("that is more than was paid")


@tool(
    effect="idempotent",
    check=within_the_price,
    approval=Approval(
        summary=lambda ctx, args: f"Refund ${args['cents'] / 100:.2f} of order {args['order_id']}"
    ),
)
def refund(order_id: str, cents: int, note: str = "") -> dict:
    """Refund part of an order."""
    return {"order_id": order_id, "cents": cents, "note": note}


@tool(effect="idempotent", approval=Approval(approvers=["legal"]))
def close_account(details: dict) -> str:
    """Close a customer's account."""
    return "closed"


@tool(effect="idempotent", approval=Approval(quorum=2, approvers=["finance", "legal", "board"]))
def write_off(cents: int) -> str:
    """Write a debt off."""
    return f"wrote off {cents}"


@tool
def send_parcel(address: str) -> str:
    """Book a courier."""
    raise ConnectionResetError


class Case(BaseModel):
    """The support agent's state."""

    customer: str = ""


def tenants(name):
    return Tenant(budget_usd=5)


clerk = Agent(name="clerk", model=MODEL, tools=[get_order])
greeter = Agent(name="greeter", version="v1", model=MODEL, tools=[refund], give_up=True)
new_greeter = replace(greeter, version="v2", share=0.1)
planner = Agent(name="planner", model=MODEL, plan=True, tools=[clerk, Workspace()])
support = Agent(
    name="support",
    model=MODEL,
    tools=[get_order, refund, close_account, write_off, send_parcel],
    limits=Limits(max_steps=20),
    state=Case,
    memory=Memory(writable=["customer"]),
    ask=True,
    give_up=True,
)
