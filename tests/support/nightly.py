"""An agent for batches, whose input says how its one tool call goes."""

from pathlib import Path

from runkeel import Agent, Approval, Fatal, ToolContext, tool
from runkeel.testing import Call, Reply


@tool(effect="read", retries=0, approval=Approval(when=lambda ctx, args: args["how"] == "gated"))
async def look_up(ctx: ToolContext, how: str) -> str:
    """Work, have a bug, or fail until the file that the context names exists."""
    if how == "bug":
        raise KeyError
    if how == "fatal" and not Path(ctx.context["mended"]).exists():
        raise Fatal("the password was revoked")
    return "found"


def script(conversation):
    calls = [] if conversation.results else [Call("look_up", how=conversation.input)]
    return Reply(text="" if calls else "Done.", calls=calls, input_tokens=1000, output_tokens=100)


nightly = Agent(name="nightly", model="gpt-5.4-mini", tools=[look_up])
