"""An agent with one tool of each kind, for evaluations and replays."""

from runkeel import Agent, Approval, ToolError, tool
from runkeel.testing import Call

refunds = []


@tool(effect="read")
def get_order(order_id: str) -> dict:
    """Look up one order."""
    if order_id != "A-1":
        raise ToolError("there is no such order")
    return {"id": order_id, "cents": 1200, "lines": [{"name": "kettle"}, {"name": "lid"}]}


@tool(
    effect="write",
    key=lambda ctx, args: args["order_id"],
    approval=Approval(when=lambda ctx, args: args["cents"] > 1000, approvers=["lead"]),
)
def refund(order_id: str, cents: int) -> str:
    """Refund part of an order."""
    refunds.append((order_id, cents))
    return f"refund R-{len(refunds)}"


shop = Agent(name="shop", model="gpt-5.4-mini", tools=[get_order, refund], ask=True)

script = [
    Call("get_order", order_id="A-1"),
    Call("refund", order_id="A-1", cents=1200),
    "Refunded 1200 cents for the kettle and the lid of A-1.",
]
