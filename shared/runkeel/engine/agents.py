"""Agents as a worker runs them, with their toolkits opened and their rules worked out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import httpx2

from runkeel import unexpected
from runkeel.core.compaction import COMPACT_AT_SHARE
from runkeel.core.jsontext import Json, digest
from runkeel.core.limits import as_seconds
from runkeel.core.request import LimitOverrides
from runkeel.core.rules import ModelRule, Rules
from runkeel.core.run import Run
from runkeel.core.times import SECOND
from runkeel.core.tool_limits import ToolLimit
from runkeel.core.transcript import REMINDER
from runkeel.core.typed_json import to_json
from runkeel.core.versions import Rollout, label_of
from runkeel.definitions import builtins, plans
from runkeel.definitions.agent import (
    Agent,
    label,
    output_type,
    refuse_duplicate_tools,
    state_schema,
)
from runkeel.definitions.callables import source_of
from runkeel.definitions.deployment import Deployment, OpenDeployment
from runkeel.definitions.hook_results import is_clearly_true
from runkeel.definitions.model import with_fallbacks
from runkeel.definitions.tool import Tool
from runkeel.engine.threads import users_code
from runkeel.errors import DefinitionError
from runkeel.models.breaker import Breaker
from runkeel.models.endpoint import Endpoint
from runkeel.models.limiters import Limiters
from runkeel.models.wire import encode


class PreparedAgent:
    """An agent that is ready to run.

    It has what its author declared, runkeel's own tools beside the author's, an endpoint for each
    model, and the `Rules` that the core goes by.
    """

    def __init__(
        self,
        declared: Agent,
        tools: Sequence[Tool],
        endpoints: Sequence[Endpoint],
        handoff_tools: Iterable[Tool],
    ) -> None:
        self.declared = declared
        self.label = label(declared)
        self.endpoints = endpoints  # Of the model, then of its fallbacks.
        self.models = [endpoint.model for endpoint in endpoints]
        self.state = state_schema(declared)
        instructions = declared.instructions
        self._fixed_instructions = self._with_builtin(
            "" if callable(instructions) else instructions
        )
        self.output = output_type(declared)
        self.output_schema: Json | None = self.output.schema if self.output else None

        all_tools = [*tools, *self._builtin_tools(handoff_tools)]
        refuse_duplicate_tools(f"agent {self.label!r}", (tool.name for tool in all_tools))
        self.tools = {tool.name: tool for tool in all_tools}
        self.rules = self._rules()
        # A hash that changes when a deploy changes what the agent would do.
        self.definition = digest(
            [
                self._fixed_instructions,
                [model.name for model in self.models],
                self.tool_fingerprints,
                to_json(LimitOverrides.of(declared.limits)),
                self.output_schema,
                self.rules.state_schema,
                *([source_of(instructions)] if callable(instructions) else []),
            ]
        )[:16]

    @property
    def priced(self) -> bool:
        """Whether every one of its models has a known price."""
        return all(endpoint.facts.price for endpoint in self.endpoints)

    @property
    def streams_text(self) -> bool:
        """Whether its text may be shown while it is written, before any check of the answer."""
        return self.declared.stream_unchecked or not self.rules.checks_output

    @property
    def shows_text_beside_calls(self) -> bool:
        """Whether such text may be shown, although no output guardrail is ever asked about it."""
        return self.declared.stream_unchecked or not self.declared.output_guardrails

    @property
    def tool_fingerprints(self) -> dict[str, str]:
        return {name: rule.fingerprint for name, rule in self.rules.tools.items()}

    def endpoint_for(self, run: Run) -> Endpoint:
        # A deploy may have left the agent with fewer fallbacks than the run has already used.
        return self.endpoints[min(run.model.index, len(self.endpoints) - 1)]

    def instructions_for(self, run: Run) -> str:
        """Return the instructions of the run's next step. They follow from its journal alone."""
        written = run.instructions.text
        return self._fixed_instructions if written is None else self._with_builtin(written)

    def is_available(self, tool: Tool, run: Run) -> bool:
        """Return whether the tool is offered in the run's state. A hook that raises means no."""
        if tool.available is None or self.state is None:
            return True
        try:
            with users_code():
                return is_clearly_true(tool.available(self.state.open(run.notes.state)))
        except Exception as error:
            unexpected.report("a tool's hook failed", error, tool=tool.name, hook="available")
            return False

    def why_unavailable(self, tool: Tool, run: Run) -> str | None:
        """Return why the tool may not be called at this point, or None if it may."""
        if self.declared.plan and run.notes.plan is None and tool.name not in plans.BEFORE_PLAN:
            return "call write_plan first"
        if not self.is_available(tool, run):
            return f"{tool.name} is not available in the current state"
        return None

    def reminder(self, run: Run) -> str:
        """Return the state and the plan, for the end of the prompt.

        There a change to them spoils no prefix that the provider has cached.
        """
        parts = []
        if self.state and (summary := self.state.summary(run.notes.state)):
            parts.append(f"What is known so far:\n{summary}")
        if run.notes.plan:
            parts.append(f"Your plan:\n{plans.describe(run.notes.plan)}")
        return "\n".join([REMINDER, *parts]) if parts else ""

    def _with_builtin(self, instructions: str) -> str:
        """Return the author's instructions, followed by those that runkeel adds."""
        if self.declared.plan:
            return f"{instructions}\n\n{plans.INSTRUCTIONS}".strip()
        return instructions

    def _builtin_tools(self, handoff_tools: Iterable[Tool]) -> list[Tool]:
        agent = self.declared
        tools = [builtins.child_tool(item) for item in agent.tools if isinstance(item, Agent)]
        tools += handoff_tools
        if self.state and self.state.memory.writable:
            tools.append(builtins.remember_tool(self.state))
        if agent.ask:
            tools.append(builtins.ask_tool(agent))
        if agent.give_up:
            tools.append(builtins.give_up_tool())
        if agent.plan:
            tools += plans.plan_tools(agent.max_replans)
        return tools

    @property
    def breakers(self) -> set[Breaker]:
        """The breakers of its model and of its fallbacks."""
        return {breaker for endpoint in self.endpoints for breaker in endpoint.breakers}

    def _patience(self) -> int | None:
        """Return the longest patience of the agent's models, in microseconds."""
        declared = [as_seconds("patience", each.patience) for each in self.models if each.patience]
        return int(max(declared) * SECOND) if declared else None

    def _rules(self) -> Rules:
        agent = self.declared
        windows = [
            each.facts.context_window for each in self.endpoints if each.facts.context_window
        ]
        return Rules(
            limits=agent.limits,
            tools={name: tool.rule for name, tool in self.tools.items()},
            models=tuple(
                ModelRule(
                    name=model.name,
                    retries=model.retries,
                    may_act=any(hosted.may_act for hosted in model.hosted_tools),
                    context_window=endpoint.facts.context_window,
                    hosted_tools=tuple(hosted.type for hosted in model.hosted_tools),
                )
                for model, endpoint in zip(self.models, self.endpoints, strict=True)
            ),
            patience=self._patience(),
            writes_instructions=callable(agent.instructions),
            max_repairs=agent.max_repairs,
            checks_input=bool(agent.input_guardrails),
            checks_output=bool(self.output or agent.output_guardrails),
            plans=agent.plan,
            state_schema=self.state.schema_hash if self.state else None,
            compact_at=int(min(windows) * COMPACT_AT_SHARE) if windows else None,
            preamble_size=self._preamble_size(),
        )

    def _preamble_size(self) -> int:
        tools = [(tool.name, tool.description, tool.schema) for tool in self.tools.values()]
        return len(encode([self._fixed_instructions, tools, self.output_schema]))


class ServedAgents(Mapping[str, PreparedAgent]):
    """The agents that one worker has. As a mapping, it gives each name's default version."""

    def __init__(self, versions: Iterable[PreparedAgent], rollouts: Mapping[str, Rollout]) -> None:
        self.all_versions = list(versions)
        self.rollouts = rollouts
        self._by_label = {agent.label: agent for agent in self.all_versions}
        self._defaults = {
            name: self._by_label[label_of(name, rollout.default)]
            for name, rollout in rollouts.items()
        }
        self.pins = frozenset(each.label for each in self.all_versions if each.declared.version)

    def __getitem__(self, name: str) -> PreparedAgent:
        return self._defaults[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.rollouts)

    def __len__(self) -> int:
        return len(self.rollouts)

    def find(self, name: str, version: str | None) -> PreparedAgent | None:
        """Return a version of an agent if it is here. With no version, return the default."""
        if version is None:
            return self._defaults.get(name)
        return self._by_label.get(label_of(name, version))

    def of(self, run: Run) -> PreparedAgent | None:
        """Return what a run is running as, if it is here."""
        if not run.versions:  # This is asked a dozen times in a step, so the usual case is quick.
            return self._defaults.get(run.agent)
        return self.find(run.agent, run.current_version)

    def preferring(self, version: str | None) -> dict[str, PreparedAgent]:
        """Return each agent in this version if it has one of that name, or else its default."""
        return {name: self.find(name, version) or self[name] for name in self}

    def versions_of(self, name: str) -> list[PreparedAgent]:
        return [agent for agent in self.all_versions if agent.declared.name == name]

    @property
    def tool_names(self) -> set[str]:
        """The names of all their tools, and the types of their hosted tools."""
        rules = [agent.rules for agent in self.all_versions]
        hosted = (name for each in rules for model in each.models for name in model.hosted_tools)
        return {*hosted, *(name for each in rules for name in each.tools)}

    def are_priced(self, name: str) -> bool:
        """Return whether every version that a run of this agent may get has a known price."""
        return all(agent.priced for agent in self.versions_of(name))


def prepare_agents(
    opened: OpenDeployment, http: httpx2.AsyncClient, clock: Callable[[], int]
) -> ServedAgents:
    """Return all of a deployment's agents. They share `http` and their limiters."""
    limiters = Limiters(clock)
    prepared = []
    for name, agent in opened.agents.items():
        endpoints = [Endpoint(model, http, limiters) for model in with_fallbacks(agent.model)]
        handoff_tools = _handoff_tools(agent, opened.deployment)
        prepared.append(PreparedAgent(agent, opened.tools[name], endpoints, handoff_tools))
    return ServedAgents(prepared, opened.deployment.rollouts)


def _handoff_tools(agent: Agent, deployment: Deployment) -> Iterator[Tool]:
    for listed in agent.handoffs:
        target = deployment.agents[listed] if isinstance(listed, str) else listed
        yield builtins.handoff_tool(agent, target)


def tool_limits(agents: ServedAgents) -> dict[str, ToolLimit]:
    """Return the limit of each tool that has one. Tools with one name share it, so must agree."""
    limits: dict[str, ToolLimit] = {}
    declared_by: dict[str, str] = {}
    for agent in agents.all_versions:
        for limit in filter(None, (tool.limit for tool in agent.tools.values())):
            first = declared_by.setdefault(limit.tool, agent.label)
            if limits.setdefault(limit.tool, limit) != limit:
                raise DefinitionError(
                    f"the agents {first!r} and {agent.label!r} give the tool {limit.tool!r} "
                    "different values of rate or max_concurrency. Tools with one name share one "
                    "limit: make the values equal, or give one of the tools another name"
                )
    return limits


def require_prices(deployment: Deployment, agents: ServedAgents) -> None:
    """Raise `DefinitionError` if a cap on cost could reach a model that has no known price."""
    any_budget = any(tenant.budget_usd is not None for tenant in deployment.listed_tenants)
    for agent in agents.all_versions:
        if any_budget or agent.declared.limits.max_cost_usd is not None:
            _require_prices_from(agent, agents, seen=set())


def _require_prices_from(agent: PreparedAgent, agents: ServedAgents, seen: set[str]) -> None:
    """Check an agent's prices, and those of the agents that it delegates or hands over to.

    A cap on its cost binds those too.
    """
    declared = agent.declared
    seen.add(declared.name)
    for endpoint in agent.endpoints:
        if endpoint.facts.price is None:
            raise DefinitionError(
                f"agent {agent.label!r} runs under a cap on cost, but {endpoint.model.name!r} "
                "has no known price: give it Model(price=Price(input=..., output=...))"
            )
    for other in (*declared.tools, *declared.handoffs):
        name = other.name if isinstance(other, Agent) else other
        if isinstance(name, str) and name not in seen:
            for version in agents.versions_of(name):
                _require_prices_from(version, agents, seen)
