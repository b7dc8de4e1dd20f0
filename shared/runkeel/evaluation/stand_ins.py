"""Copies of a module's agents whose tools are replaced, and that share what is already open."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, repeat
from typing import Any

from runkeel.core.jsontext import Json
from runkeel.definitions.agent import Agent
from runkeel.definitions.context import ToolContext
from runkeel.definitions.deployment import Deployment
from runkeel.definitions.model import Model
from runkeel.definitions.served import Served
from runkeel.definitions.tool import Tool


@dataclass(frozen=True)
class Opened:
    """A module whose lifespan and toolkits are started, once for all trials."""

    deployment: Deployment
    served: Mapping[str, Served]
    deps: Any

    def agents(
        self, tool_for: Callable[[Tool], Tool], model_for: Callable[[Agent], Model | str]
    ) -> list[Agent]:
        @cache
        def copy(name: str) -> Agent:
            agent, tools = self.served[name].agent, self.served[name].tools.values()
            children = [copy(item.name) for item in agent.tools if isinstance(item, Agent)]
            return replace(
                agent,
                model=model_for(agent),
                tools=[*(tool_for(tool) for tool in tools if not tool.local), *children],
                handoffs=[each if isinstance(each, str) else each.name for each in agent.handoffs],
            )

        return [copy(name) for name in self.served]

    def lifespan(self) -> Any:
        return nullcontext(self.deps)


@asynccontextmanager
async def open_module(deployment: Deployment) -> AsyncIterator[Opened]:
    async with deployment.open() as (served, deps):
        yield Opened(deployment, served, deps)


def simulated(tool: Tool) -> Tool:
    """Unlike a dry run, this keeps the tool's approval, so that a case can expect and answer it."""

    async def run(ctx: ToolContext, args: Json) -> Any:
        if tool.simulate is None:
            return f"[Simulated: {tool.name} was not run. Assume it worked.]"
        ctx.dry_run = True
        result = await asyncio.to_thread(tool.simulate, ctx, args)
        return await result if inspect.isawaitable(result) else result

    return replace(tool, run=run, reconcile=None)


def returning(tool: Tool, results: Sequence[Any]) -> Tool:
    in_turn = chain(results, repeat(results[-1]))

    async def run(ctx: ToolContext, args: Json) -> Any:
        return next(in_turn)

    return replace(tool, run=run, simulate=None)
