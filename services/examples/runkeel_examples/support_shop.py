"""A stand-in for the shop behind the `support` tools: its customers, orders and refunds."""

import asyncio
from dataclasses import dataclass, field

from pydantic import BaseModel


class Customer(BaseModel):
    """What the shop knows about a customer. The login puts it in each run's `context`."""

    id: str
    name: str
    language: str


class Order(BaseModel):
    """An order, as the tools return it."""

    id: str
    item: str
    euros: int
    status: str


CUSTOMERS = {
    "ann": Customer(id="ann", name="Ann", language="English"),
    "bob": Customer(id="bob", name="Bob", language="English"),
}
_ORDERS = {
    "ann": [
        Order(id="A-1001", item="stoneware teapot", euros=49, status="delivered"),
        Order(id="A-1002", item="linen apron", euros=32, status="on its way"),
    ],
    "bob": [Order(id="B-2001", item="glass teapot", euros=35, status="delivered")],
}


@dataclass
class Shop:
    """What the tools get as `ctx.deps`, where a real application would pass its pools.

    Args:
        seconds_per_call: How slow it pretends to be, so that a person can see the progress.
        refunds: The order that was refunded under each idempotency key.
    """

    seconds_per_call: float = 0
    refunds: dict[str, str] = field(default_factory=dict)

    async def orders_of(self, customer_id: str) -> list[Order]:
        await asyncio.sleep(self.seconds_per_call)
        refunded = self.refunds.values()
        return [
            order.model_copy(update={"status": "refunded"}) if order.id in refunded else order
            for order in _ORDERS.get(customer_id, ())
        ]

    async def refund(self, key: str, order_id: str) -> None:
        """Pay an order back. Like a real payment provider, this makes one refund for each key."""
        await asyncio.sleep(self.seconds_per_call)
        self.refunds.setdefault(key, order_id)
