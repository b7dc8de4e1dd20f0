"""The agents behind the gateway's tests, and the model that plays the script in a run's input."""

import threading

from runkeel import Agent, Approval, Blocked, Deferred, Fatal, ToolContext, tool
from runkeel.testing import Call, Reply

# An end user must never be sent a word that begins with this.
SECRET = "secret-"

resumed = threading.Event()  # Ends the pause that follows the answer `pause`.


@tool(effect="write", approval=Approval(summary=f"{SECRET}summary"))
def refund(reason: str) -> str:
    return f"{SECRET}receipt"


@tool(effect="idempotent")
def ship() -> Deferred:
    return Deferred(timeout=3600)


@tool(effect="read")
def whoami(ctx: ToolContext) -> str:
    return ctx.context["customer"]


@tool(effect="read")
def break_down() -> str:
    raise Fatal(f"{SECRET}cause")


def keep_secrets(ctx, output):
    if SECRET in output:
        raise Blocked(f"it said {output}")


MODEL = "gpt-5.4-mini"
clerk = Agent(name="clerk", model=MODEL)
shop = Agent(
    name="shop",
    model=MODEL,
    instructions=f"{SECRET}instructions",
    tools=[refund, ship, whoami, break_down, clerk],
    ask=True,
)
guarded = Agent(name="guarded", model=MODEL, output_guardrails=[keep_secrets])
AGENTS = [shop, guarded, clerk]


def script(conversation):
    """Do what the input's first word says. Any other input is answered with the whole history."""
    word = conversation.input.split()[0] if conversation.input.strip() else ""
    if conversation.results == ["pause"]:
        return Reply(text="Before, and after.", pause_after=8, resume=resumed)
    if word == "flood":  # More than the sockets between a gateway and its reader can hold.
        return Reply(text="\N{WATER WAVE}" * 400_000, output_tokens=1)
    if conversation.results:
        return conversation.results[-1] if word in ("whoami", "ask") else "Done."
    calls = {
        "refund": Call("refund", reason=f"{SECRET}argument"),
        "ask": Call("ask", question=conversation.input),
        "delegate": Call("clerk", task=f"{SECRET}task"),
        "ship": Call("ship"),
        "whoami": Call("whoami"),
        "fail": Call("break_down"),
        "leak": f"{SECRET}answer",
    }
    said = [each["content"] for each in conversation.messages if each["role"] == "user"]
    return calls.get(word) or " | ".join(map(str, said))
