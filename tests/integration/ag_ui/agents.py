"""The agents that AG-UI clients talk to, and a model that obeys a message's first word."""

import threading
from collections import Counter

from runkeel import Agent, Approval, Model, ToolContext, tool
from runkeel.testing import Call, Reply
from tests.integration.gateway.agents import SECRET, break_down, guarded

MODEL = Model("gpt-5.4-mini", retries=2)
SIZE = {"type": "integer"}

refunds = []  # Each as its tenant and its euros.
resumed = threading.Event()  # Ends the pause in a reply.
tries = Counter()  # Of each input.


@tool(effect="write", approval=Approval(summary=f"{SECRET}summary"))
def refund(ctx: ToolContext, euros: int) -> str:
    ctx.progress("Paying it back.")
    refunds.append((ctx.tenant, euros))
    return f"{euros} euros"


@tool(effect="write", approval=Approval(quorum=2))
def close_account() -> str:
    return "closed"


clerk = Agent(name="clerk", model=MODEL, tools=[refund])
shop = Agent(name="shop", model=MODEL, tools=[refund, close_account, break_down, clerk], ask=True)
AGENTS = [shop, guarded]

FIRST_REPLIES = {
    "refund": Reply(text="Let me ask.", calls=[Call("refund", euros=10)]),
    "close": Call("close_account"),
    "ask": Call("ask", question="Which size?", schema=SIZE),
    "twice": [Call("refund", euros=10), Call("refund", euros=20)],
    "delegate": Call("clerk", task="refund"),
    "fail": Call("break_down"),
    "leak": f"{SECRET}answer",
    "pause": Reply(text="Before, and after.", pause_after=8, resume=resumed),
}


def script(conversation):
    """Any other input is answered with all that the user has said."""
    word = next(iter(conversation.input.split()), "")
    tries[conversation.input] += 1
    if conversation.results:
        return "Done: " + ", ".join(each.splitlines()[-1] for each in conversation.results)
    if word == "stumble":
        if tries[conversation.input] > 1:
            return "The second try."
        return Reply(text="A false start that is cut.", pause_after=8, resume=resumed, cut_after=12)
    said = [each["content"] for each in conversation.messages if each["role"] == "user"]
    return FIRST_REPLIES.get(word) or "You said: " + " | ".join(map(str, said))
