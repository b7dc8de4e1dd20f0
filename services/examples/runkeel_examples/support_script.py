"""A scripted stand-in for the model of `support`. What it says of an order comes from the tools."""

import re
from typing import Any

from runkeel.testing import Call, Conversation, Reply
from runkeel_examples.support_shop import CUSTOMERS
from runkeel_examples.turn import FinishedCall, calls_of

REQUESTS = ["My teapot arrived broken. Please refund it."]
ANSWERS: list[str] = []
CONTEXT = {"customer": CUSTOMERS["ann"].model_dump()}

_TAKES_IT_BACK = re.compile(r"never mind|do not refund|don't refund", re.IGNORECASE)
_WANTS_A_REFUND = re.compile(r"refund|money back", re.IGNORECASE)
_ASKS_ABOUT_ORDERS = re.compile(r"\b(orders?|where|when)\b", re.IGNORECASE)


def script(conversation: Conversation) -> Reply:
    """Look the orders up, ask for a refund if the customer does, and say what came of it."""
    said, calls = conversation.input, calls_of(conversation)
    if _TAKES_IT_BACK.search(said):
        return Reply(text=_after_taking_it_back(conversation))
    if not (_WANTS_A_REFUND.search(said) or _ASKS_ABOUT_ORDERS.search(said)):
        return Reply(text=_greeting(conversation))
    if not calls:
        return Reply(calls=[Call("list_orders")])
    if calls[-1].tool == "refund":
        return Reply(text=_after_the_refund(calls[-1]))

    orders = calls[0].value
    named = [order for order in orders if _is_named(order, said)]
    if not _WANTS_A_REFUND.search(said):
        return Reply(text="\n".join(map(_describe, named or orders)))
    if not named:
        choices = " or ".join(f"the {order['item']}" for order in orders)
        return Reply(text=f"I cannot tell which of your orders you mean. Is it {choices}?")
    text = f"I am sorry about the {named[0]['item']}. I will ask a colleague to approve a refund."
    return Reply(text=text, calls=[Call("refund", order_id=named[0]["id"])])


def _greeting(conversation: Conversation) -> str:
    name = re.findall(r"The customer is (\w+)", conversation.instructions)[0]
    content = conversation.messages[-1]["content"]
    has_photo = isinstance(content, list) and any(part["type"] == "image_url" for part in content)
    opening = f"Thank you for the photo, {name}." if has_photo else f"Hello, {name}."
    return f"{opening} I can tell you where your orders are, or arrange a refund for one of them."


def _is_named(order: dict[str, Any], said: str) -> bool:
    noun = order["item"].split()[-1]
    return bool(re.search(rf"\b({order['id']}|{noun})\b", said, re.IGNORECASE))


def _describe(order: dict[str, Any]) -> str:
    return "Order {id}, the {item} for {euros} euros, is {status}.".format(**order)


def _after_the_refund(call: FinishedCall) -> str:
    if call.result.endswith("is refunded."):
        return f"{call.result} The money should reach your account within three working days."
    reason = call.result.removeprefix("Error: ").removeprefix("Not run: ").rstrip(".")
    return f"I could not refund it: {reason}."


def _after_taking_it_back(conversation: Conversation) -> str:
    results = [message["content"] for message in conversation.messages if message["role"] == "tool"]
    if results and results[-1].endswith("is refunded."):
        return f"I am afraid that it is too late. {results[-1]}"
    return "All right. Nothing is refunded, and your order stays as it is."
