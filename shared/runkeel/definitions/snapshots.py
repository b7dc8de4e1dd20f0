"""The copies of declarations that a worker runs.

A declaration holds the very lists and dicts that it was given, and a program may fill them until
its worker starts: that is how two agents come to hand over to each other. The worker then takes
copies and checks them again, so that what it uses is what was checked.
"""

from collections.abc import Iterable
from copy import copy
from dataclasses import fields
from typing import Any, TypeVar

from runkeel.definitions.agent import Agent
from runkeel.definitions.declared_values import copied, set_fields
from runkeel.definitions.memory import Memory
from runkeel.definitions.model import HostedTool, Model
from runkeel.definitions.tool import Approval, Tool

_Declaration = TypeVar("_Declaration", Agent, Approval, HostedTool, Memory, Model, Tool)


def snapshot_agent(agent: Agent) -> Agent:
    """Return a copy of an agent. The tools and agents that it lists need snapshots of their own."""
    return _checked_copy(
        Agent,
        agent,
        model=_snapshot_model(agent.model),
        memory=agent.memory and _snapshot_memory(agent.memory),
        tools=list(agent.tools),
        input_guardrails=list(agent.input_guardrails),
        output_guardrails=list(agent.output_guardrails),
        handoffs=list(agent.handoffs),
    )


def snapshot_tool(tool: Tool) -> Tool:
    """Return a tool whose approvers can no longer change."""
    if not isinstance(tool.approval, Approval) or not isinstance(tool.approval.approvers, Iterable):
        return tool
    approval = _checked_copy(Approval, tool.approval, approvers=list(tool.approval.approvers))
    return _checked_copy(Tool, tool, approval=approval)


def _snapshot_memory(memory: Memory) -> Memory:
    return _checked_copy(
        Memory,
        memory,
        writable=list(memory.writable),
        hidden=list(memory.hidden),
        transitions=copied(memory.transitions),
    )


def _snapshot_model(model: Model | str) -> Model | str:
    if not isinstance(model, Model):
        return model
    return _checked_copy(
        Model,
        model,
        headers=model.headers if callable(model.headers) else dict(model.headers),
        settings=copied(model.settings),
        fallbacks=[_snapshot_model(fallback) for fallback in model.fallbacks],
        hosted_tools=[_snapshot_hosted_tool(tool) for tool in model.hosted_tools],
    )


def _snapshot_hosted_tool(tool: HostedTool) -> HostedTool:
    if not isinstance(tool, HostedTool):
        return tool  # The model's own check refuses it.
    return _checked_copy(HostedTool, tool, settings=copied(tool.settings))


def _checked_copy(kind: type[_Declaration], original: _Declaration, **changes: Any) -> _Declaration:
    """Do as `dataclasses.replace` does, but without the `__init__` that a subclass may have."""
    duplicate = copy(original)
    # These are cached properties, which were worked out from the old values.
    for name in vars(kind).keys() - {field.name for field in fields(kind)}:
        vars(duplicate).pop(name, None)
    set_fields(duplicate, **changes)
    kind.__post_init__(duplicate)
    return duplicate
