"""One worker's engine: its parts wired together, and how they start and stop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx2

from runkeel import defaults
from runkeel.brokers.base import Broker
from runkeel.core.pauses import TRUSTED_SECONDS
from runkeel.core.versions import NO_PIN
from runkeel.definitions.deployment import Deployment, OpenDeployment
from runkeel.definitions.tool import relies_on_names
from runkeel.engine.agents import ServedAgents, prepare_agents, require_prices, tool_limits
from runkeel.engine.context import WorkerContext
from runkeel.engine.observer import Observer
from runkeel.engine.run.executor import execute
from runkeel.engine.tenants import Tenants
from runkeel.engine.threads import Threads
from runkeel.engine.worker import outage_reporter, retention, unclaimed
from runkeel.engine.worker.alarm import Alarm
from runkeel.engine.worker.budget_keeper import BudgetKeeper
from runkeel.engine.worker.eraser import Eraser
from runkeel.engine.worker.error_handling import ErrorHandling
from runkeel.engine.worker.heartbeat import Heartbeat
from runkeel.engine.worker.intake import Intake
from runkeel.engine.worker.lines import Lines
from runkeel.engine.worker.live_sender import LiveSender
from runkeel.engine.worker.pauses import Pauses
from runkeel.engine.worker.places import Places
from runkeel.engine.worker.registry import AgentRegistry
from runkeel.engine.worker.relay import Relay
from runkeel.engine.worker.schedule_keeper import ScheduleKeeper
from runkeel.engine.worker.scheduler import Scheduler
from runkeel.engine.worker.ticker import Ticker
from runkeel.engine.worker.tool_lines import ToolLines
from runkeel.engine.worker.upload_contents import UploadContents
from runkeel.engine.worker.upload_purger import UploadPurger
from runkeel.engine.worker.version_registry import VersionRegistry
from runkeel.errors import RunkeelError, safe_cause
from runkeel.logs import log
from runkeel.messages.signatures import ApproverKeys
from runkeel.models.server import http_client
from runkeel.store import agents, leases, pause_names, waits
from runkeel.store.commits import Commits
from runkeel.store.database import Database
from runkeel.store.dialects.troubles import Trouble, most_telling

# How long a stopping worker spends on each step that a dead database or a stubborn tool can block.
_SHUTDOWN_STEP_SECONDS = 3
# If nothing acts on `/healthz`, a worker ends itself this far past its bound on stray threads.
_STRAYS_PAST_THE_BOUND = 1000


@dataclass(frozen=True, kw_only=True)
class Options:
    """An engine's settings. `runkeel.worker.settings` says what each means."""

    namespace: str = defaults.NAMESPACE
    concurrency: int = 200
    lease_seconds: float = 15
    version_grace_seconds: float = defaults.VERSION_GRACE_SECONDS
    max_stray_threads: int = 100
    approver_keys: ApproverKeys | None = None
    retention_seconds: float | None = None
    observers: Sequence[Observer] = ()
    owns_event_loop: bool = True
    confirms_pauses_after: float = TRUSTED_SECONDS  # Less is safe only for a lone worker.
    http: httpx2.AsyncClient | None = None  # Stands in for the network in tests.


class Engine:
    """The background tasks that make a worker. If any one of them dies, the worker must end."""

    def __init__(
        self,
        db: Database,
        broker: Broker,
        opened: OpenDeployment,
        prepared: ServedAgents,
        options: Options,
    ) -> None:
        self._db = db
        self._broker = broker
        self._retention_seconds = options.retention_seconds
        self.max_stray_threads = options.max_stray_threads
        self._relay = Relay(db, broker, options.lease_seconds)
        name = agents.new_worker_name()
        heartbeat = Heartbeat(db, name, options.lease_seconds)
        threads = Threads(guards_event_loop=options.owns_event_loop)
        versions = VersionRegistry(db, prepared, options.version_grace_seconds)
        tenants = Tenants(opened.deployment.tenant_source, threads)
        places_changed = Alarm()
        places = Places(
            db,
            heartbeat,
            worker=name,
            lease_seconds=options.lease_seconds,
            agents=frozenset(prepared),
            on_change=places_changed.ring,
        )
        self.worker = WorkerContext(
            name=name,
            namespace=options.namespace,
            concurrency=options.concurrency,
            lease_seconds=options.lease_seconds,
            approver_keys=options.approver_keys,
            agents=prepared,
            tenants=tenants,
            deps=opened.deps,
            db=db,
            commits=Commits(db, options.namespace, self._relay),
            heartbeat=heartbeat,
            registry=AgentRegistry(db, frozenset(prepared)),
            versions=versions,
            budgets=BudgetKeeper(db, tenants, frozenset(prepared)),
            lines=Lines(db, frozenset(prepared), lambda: self.scheduler.wake()),
            live=LiveSender(broker, options.namespace, db.clock, options.observers),
            pauses=Pauses(
                db,
                options.namespace,
                confirms_after=options.confirms_pauses_after,
                wake_relay=self._relay.wake,
                wake_scheduler=lambda: self.scheduler.wake(),
            ),
            places=places,
            tool_lines=ToolLines(
                db,
                places,
                limits=tool_limits(prepared),
                agents=frozenset(prepared),
                versions=versions,
                alarm=places_changed,
                wake_scheduler=lambda: self.scheduler.wake(),
            ),
            uploads=UploadContents(db),
            observers=options.observers,
            threads=threads,
            error_handling=ErrorHandling(opened.deployment.error_handlers, threads),
            wake_relay=self._relay.wake,
            wake_scheduler=lambda: self.scheduler.wake(),
            wake_scheduler_for=lambda tenant, at: self.scheduler.wake_for(tenant, at),
            wake_eraser=lambda: self._eraser.wake(),
            interrupt_run=lambda row: self.scheduler.interrupt(row),
        )
        self.scheduler: Scheduler = Scheduler(self.worker, partial(execute, self.worker))
        self._eraser: Eraser = Eraser(self.worker)
        self._intake = Intake(self.worker, self.scheduler)
        schedules = opened.deployment.schedules
        self.schedule_keeper = ScheduleKeeper(self.worker, schedules) if schedules else None
        self.ticker = Ticker(self.worker, schedules.definitions if schedules else ())
        self._tasks: dict[str, asyncio.Task[None]] = {}

    @property
    def ready(self) -> bool:
        """Whether the worker can take a command at this moment."""
        return self._broker.ready and not self.database_trouble and not self.worker.draining

    @property
    def database_trouble(self) -> Trouble | None:
        """What is wrong with the database, as any of the worker's tasks has found it."""
        found = [self._db.trouble]
        if "heartbeat" in self._tasks:
            found.append(self.worker.heartbeat.trouble)
        if any(found):
            return most_telling(filter(None, found))
        if self.scheduler.stalled:
            return Trouble.POOL_IN_USE if self._db.is_pool_in_use else Trouble.SILENT
        return None

    @property
    def broker_problem(self) -> str | None:
        """Why the broker hands over no commands, if it has failed."""
        return self._broker.problem

    async def start(self) -> None:
        # First, so that it has a connection before the pool can take the server's last.
        self.add_task("heartbeat", self.worker.heartbeat.serve)
        await self._db.retry_while_down(self._register_agents)
        await self._db.retry_while_down(self.worker.registry.refresh)
        await self._db.retry_while_down(self.worker.versions.keep_up)
        if self.schedule_keeper:
            await self.schedule_keeper.refresh_if_due()
            self.add_task("schedule keeper", self.schedule_keeper.serve)
        await self.worker.heartbeat.started.wait()
        self.add_task("commits", self.worker.commits.serve)
        self.add_task("relay", self._relay.serve)
        self.add_task("live sender", self.worker.live.serve)
        self.add_task("pauses", self.worker.pauses.serve)
        self.add_task("scheduler", self.scheduler.serve)
        for agent in self.worker.agents.all_versions:
            for breaker in agent.breakers:
                self.worker.lines.adopt(breaker)
        self.add_task("lines", self.worker.lines.serve)
        self.add_task("tool lines", self.worker.tool_lines.serve)
        self.add_task("budget keeper", self.worker.budgets.serve)
        self.add_task("outage reporter", partial(outage_reporter.serve, self.worker))
        self.add_task("eraser", self._eraser.serve)
        self.add_task("unclaimed", partial(unclaimed.serve, self.worker))
        self.add_task("upload contents", self.worker.uploads.serve)
        self.add_task("upload purger", UploadPurger(self._db, lambda: self.ready).serve)
        most_strays = self.max_stray_threads + _STRAYS_PAST_THE_BOUND
        self.add_task("threads", partial(self.worker.threads.fail_past, most_strays))
        if self._retention_seconds is not None:
            self.add_task("retention", partial(retention.serve, self._db, self._retention_seconds))
        self.add_task("ticker", self.ticker.serve)
        self.add_task("intake", self._intake.serve)
        self.add_task("consumer", partial(self._broker.consume, self._intake.take))

    def add_task(self, name: str, serve: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Start a background task whose end is the end of the worker."""
        self._tasks[name] = asyncio.create_task(serve(), name=name)

    async def failure(self) -> RunkeelError:
        """Wait until a background task has died, and return an error that says which and why."""
        done, _ = await asyncio.wait(self._tasks.values(), return_when=asyncio.FIRST_COMPLETED)
        task = done.pop()
        error = None if task.cancelled() else task.exception()
        cause = "it ended" if error is None else safe_cause(error)
        return RunkeelError(f"the worker's {task.get_name()} task died: {cause}")

    async def stop(self, grace_seconds: float) -> None:
        """Take nothing new, let calls in flight end, and give the other runs back at once."""
        self.worker.draining = True
        self._tasks["consumer"].cancel()
        if self.scheduler.tasks and grace_seconds:
            await asyncio.wait(self.scheduler.tasks.values(), timeout=grace_seconds)
        sources_of_work = [self._tasks[name] for name in ("consumer", "intake", "scheduler")]
        await _cancel([*sources_of_work, *self.scheduler.tasks.values()])
        # If the database is away, the leases lapse by themselves.
        with suppress(Exception):
            async with asyncio.timeout(_SHUTDOWN_STEP_SECONDS):
                async with self._db.write() as connection:
                    await leases.give_back(connection, self.worker.name)
                await self.worker.commits.wait_until_idle()  # A batch may yet hand over events.
                self._relay.finish()
                await self.worker.tool_lines.look()  # Its places would otherwise have to lapse.
                await self._tasks["relay"]
                await self.worker.live.flush()
        await self.worker.error_handling.wait(_SHUTDOWN_STEP_SECONDS)

    async def close(self) -> None:
        await _cancel([*self._tasks.values(), *self.scheduler.tasks.values()])
        await _cancel([*self.worker.error_handling.tasks])
        await self.worker.tenants.close()
        await self.worker.threads.close()

    async def _register_agents(self) -> None:
        """Tell the other workers which agents exist, and have outdated approvals asked again."""
        served = self.worker.agents
        async with self._db.transaction() as connection:
            await pause_names.add_tools(connection, served.tool_names)
        for name, default in sorted(served.items()):
            async with self._db.transaction() as connection:
                await agents.register(connection, name, default.definition, served.are_priced(name))
                limits = {
                    each.declared.version or "": each.declared.limits
                    for each in served.versions_of(name)
                }
                await agents.record_limits(connection, name, limits | {"": default.declared.limits})
                await waits.wake_outdated(connection, name, NO_PIN, default.tool_fingerprints)
                for each in served.versions_of(name):
                    if each.declared.version:
                        await waits.wake_outdated(
                            connection, name, each.label, each.tool_fingerprints
                        )


@asynccontextmanager
async def open_engine(
    db: Database, broker: Broker, deployment: Deployment, options: Options
) -> AsyncIterator[Engine]:
    """Yield an engine that is ready to start. Leaving with no `stop` is like a crash."""
    async with AsyncExitStack() as stack:
        http = options.http or await stack.enter_async_context(http_client())
        opened = await stack.enter_async_context(deployment.open())
        prepared = prepare_agents(opened, http, db.clock)
        require_prices(deployment, prepared)
        if not options.approver_keys and _names_approvers(prepared):
            log.warning(
                "tools name approvers or a quorum, but with no approver keys `by` is only a claim"
            )
        engine = Engine(db, broker, opened, prepared, options)
        stack.push_async_callback(engine.close)
        yield engine


def _names_approvers(prepared: ServedAgents) -> bool:
    rules = (tool.approval_rule for agent in prepared.all_versions for tool in agent.tools.values())
    return any(map(relies_on_names, rules))


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        # A tool that swallows its cancellation must not keep the worker alive.
        await asyncio.wait(tasks, timeout=_SHUTDOWN_STEP_SECONDS)
