"""Everything that one worker serves, as found in a module."""

import importlib
import inspect
import sys
import traceback
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from runkeel.definitions.agent import Agent, label
from runkeel.definitions.error_handlers import ErrorHandler, error_handlers_in
from runkeel.definitions.rollouts import rollouts_of
from runkeel.definitions.schedule_set import ScheduleSet, schedules_in
from runkeel.definitions.snapshots import snapshot_agent, snapshot_tool
from runkeel.definitions.tenant import TenantSource, check_tenants
from runkeel.definitions.tool import Tool, Toolkit
from runkeel.errors import DefinitionError

Lifespan = Callable[[], Any]


class Deployment:
    """Some agents and all that they delegate or hand over to, with tenants and a lifespan.

    `schedules` takes the place of those that the database has for these agents, even if it is
    empty. With None, the worker leaves them alone.
    """

    def __init__(
        self,
        agents: Iterable[Agent],
        tenants: TenantSource = None,
        lifespan: Lifespan | None = None,
        schedules: ScheduleSet | None = None,
        error_handlers: Sequence[ErrorHandler] = (),
    ) -> None:
        self.versions: dict[str, Agent] = {}  # Every version of every agent, by its label.
        for agent in agents:
            self._add(agent)
        for schedule in schedules.declared if schedules else ():
            if isinstance(schedule.agent, Agent) and label(schedule.agent) not in self.versions:
                self._add(schedule.agent)
        self.rollouts = rollouts_of(self.versions.values())
        defaults = {agent.name: agent for agent in self.versions.values() if agent.share is None}
        self.agents = {name: defaults[name] for name in self.rollouts}
        for agent in self.versions.values():
            for target in agent.handoffs:
                if not isinstance(target, Agent) and target not in self.agents:
                    raise DefinitionError(
                        f"agent {agent.name!r} hands over to {target!r}, which is not served"
                    )
        check_tenants(tenants)
        self.tenant_source = tenants
        self.listed_tenants = list(tenants.values()) if isinstance(tenants, Mapping) else []
        self.lifespan = lifespan
        self.error_handlers = error_handlers
        self.schedules = schedules
        if schedules:
            schedules.require_served(self.agents, tenants)

    def _add(self, agent: Agent) -> None:
        if label(agent) not in self.versions:
            self.versions[label(agent)] = agent
            for other in (*agent.tools, *agent.handoffs):
                if isinstance(other, Agent):
                    self._add(other)
        elif self.versions[label(agent)] is not agent:
            both = f"the version {agent.version!r}" if agent.version else "no version"
            raise DefinitionError(f"two agents are named {agent.name!r}, and both have {both}")

    @asynccontextmanager
    async def open(self) -> AsyncIterator["OpenDeployment"]:
        """Start the lifespan and the toolkits. A toolkit that agents share is started once."""
        async with AsyncExitStack() as stack:
            deps = await stack.enter_async_context(self._lifespan()) if self.lifespan else None
            # Only now, since the lifespan may add to an agent's lists.
            agents = {name: snapshot_agent(agent) for name, agent in self.versions.items()}
            toolkits: dict[int, Sequence[Tool]] = {}
            tools: dict[str, list[Tool]] = {name: [] for name in agents}
            for name, agent in agents.items():
                for item in agent.tools:
                    if isinstance(item, Tool):
                        tools[name].append(snapshot_tool(item))
                    elif isinstance(item, Toolkit):
                        if id(item) not in toolkits:
                            toolkits[id(item)] = list(await stack.enter_async_context(item.open()))
                        tools[name] += map(snapshot_tool, toolkits[id(item)])
            yield OpenDeployment(self, agents, tools, deps)

    def _lifespan(self) -> Any:
        make = self.lifespan
        if inspect.isasyncgenfunction(make):
            make = asynccontextmanager(make)
        manager = make() if callable(make) and not hasattr(make, "__aenter__") else make
        if not hasattr(manager, "__aenter__"):
            raise DefinitionError("lifespan must be an async context manager that yields deps")
        return manager


@dataclass(frozen=True)
class OpenDeployment:
    """A deployment whose lifespan and toolkits have been started."""

    deployment: Deployment
    agents: dict[str, Agent]  # By label: snapshots, which no later change to a declaration reaches.
    tools: dict[str, list[Tool]]  # By label: those that it lists, and those of its toolkits.
    deps: Any  # What the lifespan yielded.


def load(target: str) -> Deployment:
    """Return what a module declares for a worker. It is given by name or as a `.py` file."""
    module = import_target(target)
    agents = [value for value in vars(module).values() if isinstance(value, Agent)]
    schedules = schedules_in(module)
    if not agents and not schedules.declared:
        raise DefinitionError(f"{target} defines no Agent at its top level")
    tenants, lifespan = getattr(module, "tenants", None), getattr(module, "lifespan", None)
    return Deployment(agents, tenants, lifespan, schedules, error_handlers_in(module))


def import_target(target: str) -> ModuleType:
    if ":" in Path(target).name:
        raise DefinitionError(f"{target}: name only the module or file, with no ':' after it")
    path = Path(target).resolve() if target.endswith(".py") else None
    if path and not path.is_file():
        raise DefinitionError(f"there is no file {target}")
    folder = str(path.parent if path else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        if path is None:
            return importlib.import_module(target)
        name = path.stem if path.stem not in sys.modules else f"_runkeel_{path.stem}"
        spec = spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        module = sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
    except Exception as error:
        kind = "" if isinstance(error, DefinitionError) else f"{type(error).__name__}: "
        raise DefinitionError(f"{_users_line(error, folder) or target}: {kind}{error}") from error


def _users_line(error: Exception, folder: str) -> str | None:
    """Return the last line of the user's own code in the traceback."""
    package = str(Path(__file__).parents[1])
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        file = frame.filename
        if file.startswith(folder) and not file.startswith(package) and "site-packages" not in file:
            return f"{file}:{frame.lineno}"
    return None
