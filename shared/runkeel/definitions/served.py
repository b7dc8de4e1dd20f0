"""An agent that is ready to run: its toolkits opened, and its rules worked out."""

from collections.abc import Mapping, Sequence

from runkeel.core.jsontext import Json, digest
from runkeel.core.limits import limits_json
from runkeel.core.rules import Rules
from runkeel.core.run import Run
from runkeel.definitions import builtins, plans
from runkeel.definitions.agent import Agent, refuse_twins, state_schema
from runkeel.definitions.model import chain
from runkeel.definitions.signature import Untitled
from runkeel.definitions.tool import Tool

REMINDER = "[Notes kept for you, not a new request]"


class Served:
    def __init__(self, agent: Agent, tools: Sequence[Tool], agents: Mapping[str, Agent]) -> None:
        self.agent = agent
        self.models = chain(agent.model)
        self.state = state_schema(agent)
        self.instructions = agent.instructions
        self.output_schema: Json | None = None
        if agent.output:
            self.output_schema = agent.output.model_json_schema(schema_generator=Untitled)

        own = [builtins.child_tool(item) for item in agent.tools if isinstance(item, Agent)]
        for target in agent.handoffs:
            target = agents[target] if isinstance(target, str) else target
            own.append(builtins.handoff_tool(agent, target))
        if self.state and self.state.memory.writable:
            own.append(builtins.remember_tool(self.state))
        if agent.ask:
            own.append(builtins.ask_tool(agent))
        if agent.give_up:
            own.append(builtins.give_up_tool())
        if agent.plan:
            own += plans.plan_tools(agent.max_replans)
            self.instructions = f"{agent.instructions}\n\n{plans.INSTRUCTIONS}".strip()
        refuse_twins(f"agent {agent.name!r}", (tool.name for tool in (*tools, *own)))
        self.tools = {tool.name: tool for tool in (*tools, *own)}

        self.rules = Rules(
            limits=agent.limits,
            tools={name: tool.rule for name, tool in self.tools.items()},
            model_retries=tuple(model.retries for model in self.models),
            max_repairs=agent.max_repairs,
            checks_input=bool(agent.input_guardrails),
            checks_output=bool(agent.output or agent.output_guardrails),
            plans=agent.plan,
            state_shape=self.state.shape if self.state else None,
        )
        self.definition = digest(
            [
                self.instructions,
                [model.name for model in self.models],
                {name: rule.fingerprint for name, rule in self.rules.tools.items()},
                limits_json(agent.limits),
                self.output_schema,
                self.rules.state_shape,
            ]
        )[:16]

    def is_available(self, tool: Tool, run: Run) -> bool:
        if tool.available is None or self.state is None:
            return True
        try:
            return bool(tool.available(self.state.open(run.state)))
        except Exception:
            return False  # A hook that raises fails closed.

    def refusal(self, tool: Tool, run: Run) -> str | None:
        """Why the tool may not be called at this point, if it may not."""
        if self.agent.plan and run.plan is None and tool.name not in plans.BEFORE_PLAN:
            return "call write_plan first"
        if not self.is_available(tool, run):
            return f"{tool.name} is not available in the current state"
        return None

    def reminder(self, run: Run) -> str:
        """State and plan, for the end of the prompt, where a change spoils no cached prefix."""
        parts = []
        if self.state and (summary := self.state.summary(run.state)):
            parts.append(f"What is known so far:\n{summary}")
        if run.plan:
            parts.append(f"Your plan:\n{plans.describe(run.plan)}")
        return "\n".join([REMINDER, *parts]) if parts else ""
