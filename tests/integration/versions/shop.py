"""Versions of a small agent, and a model that answers with the instructions that it was given."""

from runkeel import Agent, Model, Price, tool
from runkeel.testing import Call

MODEL = Model("m", price=Price(input=1, output=1), retries=0)


@tool(effect="write", approval=True)
async def refund(cents: int) -> str:
    return "refunded"


def support(version, share=None, **declared):
    declared = {"name": "support", "model": MODEL, "tools": [refund], **declared}
    return Agent(**{"instructions": f"I am {version}.", **declared}, version=version, share=share)


def script(conversation):
    """Call each tool that the input names after "call", in turn, and then say who answers."""
    words = conversation.input.split()
    tools = words[1:] if words[0] == "call" else []
    if len(conversation.results) < len(tools):
        name = tools[len(conversation.results)]
        arguments = {"refund": {"cents": 5}, "clerk": {"task": "hello"}}.get(name, {})
        return Call(name, **arguments)
    return conversation.instructions
