"""Copies of a module's agents whose tools are replaced, and that share what is already open."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, repeat
from typing import Any

import httpx2

from runkeel.core.jsontext import Json
from runkeel.definitions.agent import Agent, label
from runkeel.definitions.context import ToolContext
from runkeel.definitions.deployment import Deployment
from runkeel.definitions.later import Deferred, Sleep
from runkeel.definitions.model import Model
from runkeel.definitions.tool import Tool
from runkeel.engine.agents import ServedAgents, prepare_agents
from runkeel.engine.run.results import result_text
from runkeel.errors import RunkeelError
from runkeel.store.clock import Clock


@dataclass(frozen=True)
class OpenModule:
    """A module whose lifespan and toolkits are started, once for all trials."""

    deployment: Deployment
    agents: ServedAgents  # To look at. They have no route to a model.
    deps: Any

    def copy_agents(
        self,
        tool_for: Callable[[Tool], Tool],
        model_for: Callable[[Agent], Model | str],
        version: str | None = None,
    ) -> list[Agent]:
        """Return a copy of every agent, with the tools and the model that the functions give.

        Nothing is left to chance: `version` gets all the runs of each agent that has it, and
        otherwise the default does.
        """
        prepared = {agent.label: agent for agent in self.agents.all_versions}
        # Filled last, since two agents may hand over to each other.
        handoffs: dict[str, list[Agent | str]] = {name: [] for name in prepared}

        @cache
        def copy(name: str) -> Agent:
            agent = prepared[name].declared
            tools = [tool_for(tool) for tool in prepared[name].tools.values() if not tool.local]
            children = [copy(label(item)) for item in agent.tools if isinstance(item, Agent)]
            return replace(
                agent,
                model=model_for(agent),
                tools=[*tools, *children],
                handoffs=handoffs[name],
                share=None if agent.share is None else float(agent.version == version),
            )

        for name, agent in prepared.items():
            for target in agent.declared.handoffs:
                handoffs[name].append(target if isinstance(target, str) else copy(label(target)))
        return [copy(name) for name in prepared]

    def require_version(self, version: str | None) -> None:
        """Raise `RunkeelError` if a version is given that none of the agents has."""
        known = {each for agent in self.agents.all_versions if (each := agent.declared.version)}
        if version is not None and version not in known:
            others = f"there are: {', '.join(sorted(known))}" if known else "none has a version"
            raise RunkeelError(f"--agent-version: no agent has the version {version!r}; {others}")

    def lifespan(self) -> Any:
        """Return a lifespan for the copies, which yields the `deps` that are already open."""
        return nullcontext(self.deps)


@asynccontextmanager
async def open_module(deployment: Deployment) -> AsyncIterator[OpenModule]:
    async with deployment.open() as opened, no_network() as http:
        yield OpenModule(deployment, prepare_agents(opened, http, Clock()), opened.deps)


def no_network() -> httpx2.AsyncClient:
    """Return an HTTP client that answers every request itself, with an error."""
    return httpx2.AsyncClient(transport=httpx2.MockTransport(lambda _: httpx2.Response(503)))


def simulated(tool: Tool) -> Tool:
    """Return a tool that runs its `simulate` hook in place of its body.

    Unlike a dry run, this keeps the tool's approval, so that a case can expect and answer it.
    """

    async def run(ctx: ToolContext, args: Json) -> Any:
        if tool.simulate is None:
            return f"[Simulated: {tool.name} was not run. Assume it worked.]"
        ctx.dry_run = True
        result = await asyncio.to_thread(tool.simulate, ctx, args)
        result = await result if inspect.isawaitable(result) else result
        return (
            result_text(result, tool.max_result_chars) if isinstance(result, Deferred) else result
        )

    return replace(_unlimited(tool), run=run, reconcile=None)


def never_sleeping(tool: Tool) -> Tool:
    """Return a tool that gives the result of a `Sleep` at once."""

    async def when_awaited(pending: Awaitable[Any]) -> Any:
        return at_once(await pending)

    def at_once(value: Any) -> Any:
        if inspect.isawaitable(value):
            return when_awaited(value)
        return value.result if isinstance(value, Sleep) else value

    def run(ctx: ToolContext, args: Json) -> Any:
        return at_once(tool.run(ctx, args))

    async def run_async(ctx: ToolContext, args: Json) -> Any:
        return await run(ctx, args)

    return replace(tool, run=run_async if inspect.iscoroutinefunction(tool.run) else run)


def returning(tool: Tool, results: Sequence[Any]) -> Tool:
    """Return a tool that gives these results in turn, and then the last one again and again."""
    in_turn = chain(results, repeat(results[-1]))

    async def run(ctx: ToolContext, args: Json) -> Any:
        return next(in_turn)

    return replace(_unlimited(tool), run=run, simulate=None)


def hollow(tool: Tool) -> Tool:
    """Return a tool that keeps its guards, but whose body and `reconcile` reach nothing."""

    async def cannot_tell(ctx: ToolContext, args: Json) -> None:
        return None

    return replace(returning(tool, [""]), reconcile=cannot_tell if tool.reconcile else None)


def _unlimited(tool: Tool) -> Tool:
    """Return a tool without its `rate` and `max_concurrency`.

    A stand-in does not reach the service that the tool's limits are there to spare.
    """
    return replace(tool, rate=None, max_concurrency=None)
