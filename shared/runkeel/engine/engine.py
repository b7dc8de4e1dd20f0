"""Wires one worker together, and starts and stops it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import httpx2
import structlog

from runkeel.brokers.base import Broker
from runkeel.definitions.agent import Agent
from runkeel.definitions.deployment import Deployment
from runkeel.definitions.served import Served
from runkeel.engine.commands import Commands
from runkeel.engine.context import Runnable, WorkerContext
from runkeel.engine.observer import Observer
from runkeel.engine.run.executor import execute
from runkeel.engine.worker import retention
from runkeel.engine.worker.eraser import Eraser
from runkeel.engine.worker.heartbeat import Heartbeat
from runkeel.engine.worker.intake import Intake
from runkeel.engine.worker.relay import Relay
from runkeel.engine.worker.scheduler import Scheduler
from runkeel.errors import DefinitionError, RunkeelError, error_location
from runkeel.messages.signatures import ApproverKeys
from runkeel.models.endpoint import Endpoint
from runkeel.models.server import http_client
from runkeel.models.throttle import Throttle, Throttles
from runkeel.store import agents, leases, waits
from runkeel.store.commits import Commits
from runkeel.store.database import Database

log = structlog.get_logger()

_HANDOVER_SECONDS = 3


@dataclass(frozen=True, kw_only=True)
class Options:
    namespace: str = "runkeel"
    concurrency: int = 200
    lease_seconds: float = 15
    approver_keys: ApproverKeys | None = None
    retention_seconds: float | None = None
    observers: Sequence[Observer] = ()
    http: httpx2.AsyncClient | None = None  # Stands in for the network in tests.


class Engine:
    def __init__(
        self,
        db: Database,
        broker: Broker,
        deployment: Deployment,
        runnable: Mapping[str, Runnable],
        deps: Any,
        options: Options,
    ) -> None:
        self._db, self._broker = db, broker
        self._relay = Relay(db, broker, options.lease_seconds)
        name = agents.new_worker_name()
        self.worker = worker = WorkerContext(
            db=db,
            namespace=options.namespace,
            name=name,
            concurrency=options.concurrency,
            lease_seconds=options.lease_seconds,
            agents=runnable,
            tenants=deployment.tenants,
            deps=deps,
            commits=Commits(db, options.namespace, self._relay.alarm.ring),
            heartbeat=Heartbeat(db, name, options.lease_seconds),
            observers=options.observers,
            wake_relay=self._relay.alarm.ring,
            wake_scheduler=lambda: self.scheduler.wake(),
        )
        self.scheduler: Scheduler = Scheduler(worker, partial(execute, worker))
        self._eraser = Eraser(worker, options.approver_keys)
        self._retention_seconds = options.retention_seconds
        commands = Commands(worker, self.scheduler, options.approver_keys, self._eraser.accept)
        self._intake = Intake(worker, self.scheduler, commands)
        self._tasks: dict[str, asyncio.Task[None]] = {}

    @property
    def ready(self) -> bool:
        answering = self._db.reachable and not self.scheduler.stalled
        return self._broker.ready and answering and not self.worker.draining

    async def start(self) -> None:
        await self._db.retry_while_down(self._register)
        self.add_task("commits", self.worker.commits.serve)
        self.add_task("heartbeat", self.worker.heartbeat.serve)
        self.add_task("relay", self._relay.serve)
        self.add_task("scheduler", self.scheduler.serve)
        self.add_task("eraser", self._eraser.serve)
        if self._retention_seconds is not None:
            self.add_task("retention", partial(retention.serve, self._db, self._retention_seconds))
        self.add_task("intake", self._intake.serve)
        self.add_task("consumer", partial(self._broker.consume, self._intake.take))

    def add_task(self, name: str, serve: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Start a background task whose end is the end of the worker."""
        self._tasks[name] = asyncio.create_task(serve(), name=name)

    async def failure(self) -> RunkeelError:
        """Returns only if a background task has died."""
        done, _ = await asyncio.wait(self._tasks.values(), return_when=asyncio.FIRST_COMPLETED)
        task = done.pop()
        error = None if task.cancelled() else task.exception()
        cause = (
            error
            if isinstance(error, RunkeelError)
            else error_location(error)
            if error
            else "it ended"
        )
        return RunkeelError(f"the worker's {task.get_name()} task died: {cause}")

    async def stop(self, grace_seconds: float) -> None:
        """Take nothing new, let calls in flight end, and give the other runs back at once."""
        self.worker.draining = True
        self._tasks["consumer"].cancel()
        if self.scheduler.tasks and grace_seconds:
            await asyncio.wait(self.scheduler.tasks.values(), timeout=grace_seconds)
        names = ("consumer", "intake", "scheduler")
        await _cancel([*(self._tasks[name] for name in names), *self.scheduler.tasks.values()])
        self._relay.finish()
        # If the database is away, the leases lapse by themselves.
        with suppress(Exception):
            async with asyncio.timeout(_HANDOVER_SECONDS):
                async with self._db.write() as connection:
                    await leases.give_back(connection, self.worker.name)
                await self._tasks["relay"]

    async def close(self) -> None:
        await _cancel([*self._tasks.values(), *self.scheduler.tasks.values()])
        self.worker.threads.close()

    async def _register(self) -> None:
        for name, agent in sorted(self.worker.agents.items()):
            async with self._db.transaction() as connection:
                await agents.register(connection, name, agent.served.definition, agent.priced)
                tools = {tool: rule.fingerprint for tool, rule in agent.rules.tools.items()}
                await waits.wake_outdated(connection, name, tools)


@asynccontextmanager
async def open_engine(
    db: Database, broker: Broker, deployment: Deployment, options: Options
) -> AsyncIterator[Engine]:
    """An engine that is ready to start. Leaving the context with no `stop` is like a crash."""
    async with AsyncExitStack() as stack:
        http = options.http or await stack.enter_async_context(http_client())
        served, deps = await stack.enter_async_context(deployment.open())
        runnable = prepare(deployment, served, http, db.clock)
        named = (tool.approval_rule for each in served.values() for tool in each.tools.values())
        if not options.approver_keys and any(gate and gate.approvers for gate in named):
            log.warning("tools name approvers, but with no approver keys `by` is only a claim")
        engine = Engine(db, broker, deployment, runnable, deps, options)
        stack.push_async_callback(engine.close)
        yield engine


def prepare(
    deployment: Deployment,
    served: Mapping[str, Served],
    http: httpx2.AsyncClient,
    clock: Callable[[], int],
) -> dict[str, Runnable]:
    runnable = {}
    throttles = Throttles(partial(Throttle, clock))
    for name, each in served.items():
        endpoints = [Endpoint(model, http, throttles) for model in each.models]
        windows = [x.facts.context_window for x in endpoints if x.facts.context_window]
        rules = replace(each.rules, compact_at=min(windows) * 3 // 4 if windows else None)
        runnable[name] = Runnable(each, endpoints, rules)
    budgeted = any(t.budget_usd is not None for t in deployment.tenants.listed.values())
    for agent in deployment.agents.values():
        if budgeted or agent.limits.max_cost_usd is not None:
            _require_prices(agent, deployment, runnable, set())
    return runnable


def _require_prices(
    agent: Agent, deployment: Deployment, runnable: Mapping[str, Runnable], seen: set[str]
) -> None:
    seen.add(agent.name)
    for endpoint in runnable[agent.name].endpoints:
        if endpoint.facts.price is None:
            raise DefinitionError(
                f"agent {agent.name!r} runs under a cap on cost, but {endpoint.model.name!r} has "
                "no known price: give it Model(price=Price(input=..., output=...))"
            )
    for other in (*agent.tools, *agent.handoffs):
        other = deployment.agents[other] if isinstance(other, str) else other
        if isinstance(other, Agent) and other.name not in seen:
            _require_prices(other, deployment, runnable, seen)


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        # A tool that swallows its cancellation must not keep the worker alive.
        await asyncio.wait(tasks, timeout=_HANDOVER_SECONDS)
