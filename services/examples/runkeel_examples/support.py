"""A shop's support chat: instructions for each customer, progress, and a refund that staff approve.

`support_app` puts this agent behind a web page.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from runkeel import Agent, Approval, Limits, Model, ToolContext, ToolError, tool
from runkeel_examples import PATIENCE, model_name
from runkeel_examples.support_shop import Customer, Order, Shop


@asynccontextmanager
async def lifespan() -> AsyncIterator[Shop]:
    """For `runkeel worker`. The web application gives its `Worker` a shop of its own."""
    yield Shop()


def customer_of(ctx: ToolContext) -> Customer:
    """Return who is chatting. The login says so, and neither the browser nor the model can."""
    return Customer.model_validate(ctx.context["customer"])


def instructions(ctx: ToolContext) -> str:
    customer = customer_of(ctx)
    return (
        f"You are the support of a kitchen shop. The customer is {customer.name}. Write short "
        f"answers in {customer.language}, as plain text. Call list_orders before you say anything "
        "about an order. Call refund only when the customer asks for their money back, and say "
        "that an order is refunded only if refund said so."
    )


@tool(effect="read")
async def list_orders(ctx: ToolContext[Shop]) -> list[Order]:
    """List this customer's orders."""
    ctx.progress("Looking up your orders")
    return await ctx.deps.orders_of(customer_of(ctx).id)


async def find_order(ctx: ToolContext[Shop], order_id: str) -> Order:
    for order in await ctx.deps.orders_of(customer_of(ctx).id):
        if order.id == order_id:
            return order
    raise ToolError(f"you have no order {order_id}")


async def check_refund(ctx: ToolContext[Shop], args: dict[str, Any]) -> None:
    """Refuse a refund that could not be made, before staff are asked to approve it."""
    order = await find_order(ctx, args["order_id"])
    if order.status != "delivered":
        raise ToolError(f"order {order.id} is {order.status}")


async def describe_refund(ctx: ToolContext[Shop], args: dict[str, Any]) -> str:
    """Return what the staff are shown."""
    order = await find_order(ctx, args["order_id"])
    return f"Refund {order.euros} euros for the {order.item}, order {order.id}."


@tool(
    effect="idempotent",
    key=lambda ctx, args: args["order_id"],
    check=check_refund,
    approval=Approval(summary=describe_refund),
    simulate=lambda ctx, args: f"Order {args['order_id']} is refunded.",
)
async def refund(ctx: ToolContext[Shop], order_id: str) -> str:
    """Refund a delivered order in full. One of the staff is asked to approve it first.

    Args:
        order_id: The order's id, such as A-1001.
    """
    ctx.progress("Sending your refund to the bank")
    await ctx.deps.refund(ctx.idempotency_key, order_id)
    return f"Order {order_id} is refunded."


support = Agent(
    name="support",
    # Under a cap on cost, a photo needs a bound on its tokens.
    model=Model(model_name(), patience=PATIENCE, attachment_tokens=3000),
    instructions=instructions,
    tools=[list_orders, refund],
    limits=Limits(max_steps=5, max_seconds=120, max_cost_usd="0.10"),
)
