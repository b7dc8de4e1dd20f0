"""`Worker`: a production worker as a guest in an application's process."""

import asyncio
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any, Self

from anyio import move_on_after

from runkeel.core.limits import Duration, as_seconds
from runkeel.definitions.agent import Agent
from runkeel.definitions.deployment import Deployment
from runkeel.definitions.error_handlers import ErrorFunction, as_error_handlers
from runkeel.definitions.schedule import Schedule
from runkeel.definitions.schedule_set import ScheduleSet
from runkeel.definitions.tenant import TenantSource
from runkeel.errors import DefinitionError, RunkeelError
from runkeel.logs import log
from runkeel.worker.application import WorkerApplication
from runkeel.worker.monitor import Probe
from runkeel.worker.settings import Settings, read_settings
from runkeel.worker.wiring import assemble

_SETTINGS_OF_THE_PROCESS = ("log_level", "log_format")
_LOOK_EVERY_SECONDS = 0.02


class Worker:
    """A production worker in your own process and event loop. Use it with `async with`.

    Entering returns once the worker takes commands, and leaving drains it. It takes no signals,
    configures no logging, and opens a port only if `http_port` is set.

    Args:
        agents: It also serves all that these delegate or hand over to.
        deps: What tools and hooks get as `ctx.deps`, such as your connection pools.
        tenants: As a module's `tenants`.
        schedules: As those of a module. With None, it leaves those in the database alone.
        on_error: A function of `(ctx, exception)`, as a module's `@on_error`.
        start_timeout: How long entering waits for the database and the broker. None is for ever.
        settings: Any flag of `runkeel worker` but `log_level` and `log_format`, such as
            `database_url`. What is not given is read from its `RUNKEEL_` variable.
    """

    def __init__(
        self,
        agents: Agent | Iterable[Agent],
        *,
        deps: Any = None,
        tenants: TenantSource = None,
        schedules: Iterable[Schedule] | None = None,
        on_error: ErrorFunction | None = None,
        start_timeout: Duration | None = 60,
        **settings: Any,
    ) -> None:
        # There is no module whose text could tell one deploy from another.
        schedule_set = None if schedules is None else ScheduleSet(schedules, version="")
        self._deployment = Deployment(
            _as_agents(agents),
            tenants,
            lambda: nullcontext(deps),
            schedule_set,
            as_error_handlers(on_error),
        )
        if not self._deployment.agents:
            raise DefinitionError("Worker was given no agent")
        self._settings = _read_guest_settings(settings)
        self._start_seconds = (
            None if start_timeout is None else as_seconds("Worker: start_timeout", start_timeout)
        )
        self._current: _WorkerTask | None = None  # It stays when it has ended, to say how.

    async def __aenter__(self) -> Self:
        if self._current and not self._current.task.done():
            raise RunkeelError("this Worker is already running: make another to have two")
        self._current = _WorkerTask(self._deployment, self._settings)
        await self._current.wait_for_start(self._start_seconds)
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        current = self._entered()
        await current.end()
        if current.failure and error_type is None:
            raise current.failure

    def liveness(self) -> Probe:
        """Return what `/healthz` would answer. It fails only for what a restart cures."""
        current = self._current
        if current and current.failure:
            return Probe(503, str(current.failure))
        return (
            current.application.liveness()
            if current and current.application
            else Probe(200, "alive")
        )

    def readiness(self) -> Probe:
        """Return what `/readyz` would answer: whether the worker takes commands, or why not."""
        current = self._current
        if current and current.failure:
            return Probe(503, str(current.failure))
        if current is None or current.task.done():
            return Probe(503, "not running")
        return current.application.readiness() if current.application else Probe(503, "starting")

    async def metrics(self) -> bytes:
        """Return what `/metrics` would answer, which includes Prometheus's default registry."""
        application = self._current.application if self._current else None
        return await application.monitor.scrape() if application else b""

    async def failure(self) -> RunkeelError | None:
        """Wait until the worker has stopped. Return why, or None if it was told to stop.

        A worker whose background task dies drains and stops, and your process goes on.
        """
        current = self._entered()
        await asyncio.wait([current.task])
        return current.failure

    def _entered(self) -> "_WorkerTask":
        if self._current is None:
            raise RunkeelError("this Worker has not been started: use it with `async with`")
        return self._current


class _WorkerTask:
    """The task in which a worker starts, works and stops.

    It is not the host's task, so a worker that fails can drain and give its runs back without the
    host's help, and nothing that it does cancels the host.
    """

    def __init__(self, deployment: Deployment, settings: Settings) -> None:
        self.application: WorkerApplication | None = None  # While its parts are open.
        self.failure: RunkeelError | None = None
        self._told_to_stop: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self._serve(deployment, settings), name="runkeel worker")

    async def wait_for_start(self, seconds: float | None) -> None:
        """Return once the worker takes commands. If this raises, nothing of it is left running."""
        try:
            with move_on_after(seconds):
                while not self.task.done():
                    if self.application and self.application.is_at_work:
                        return
                    await asyncio.wait([self.task], timeout=_LOOK_EVERY_SECONDS)
                self.task.result()
            cause = self.application.start_problem if self.application else "a toolkit is slow"
            raise self.failure or RunkeelError(f"the worker did not start in time: {cause}")
        except BaseException:
            await self._cut_short()
            raise

    async def end(self) -> None:
        """Drain and stop. If the caller is cancelled meanwhile, the drain is cut short."""
        self._told_to_stop.set_result(None)
        try:
            await asyncio.wait([self.task])
        except asyncio.CancelledError:
            await self._cut_short()
            raise
        if not self.task.cancelled():
            self.task.result()

    async def _cut_short(self) -> None:
        self.task.cancel()
        await asyncio.wait([self.task])

    async def _serve(self, deployment: Deployment, settings: Settings) -> None:
        async with assemble(deployment, settings, is_guest=True) as application:
            self.application = application
            try:
                async with application.started():
                    await self._watch(application)
            finally:
                self.application = None

    async def _watch(self, application: WorkerApplication) -> None:
        """Return when the worker is told to stop, or when one of its background tasks has died."""
        death = asyncio.create_task(application.engine.failure())
        either: list[asyncio.Future[Any]] = [death, self._told_to_stop]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self.failure = RunkeelError("the worker's task was cancelled")
            raise
        finally:
            death.cancel()
        if death.done():
            self.failure = death.result()
            log.error("the worker has failed, and stops", error=str(self.failure))


def _as_agents(agents: Agent | Iterable[Agent]) -> list[Agent]:
    is_several = isinstance(agents, Iterable) and not isinstance(agents, str)
    given: list[Any] = list(agents) if is_several else [agents]  # type: ignore[arg-type]
    for item in given:
        if not isinstance(item, Agent):
            raise DefinitionError(
                f"Worker takes an Agent or a list of them, not a {type(item).__name__}"
            )
    return given


def _read_guest_settings(given: dict[str, Any]) -> Settings:
    for name in given:
        if name in _SETTINGS_OF_THE_PROCESS:
            raise RunkeelError(f"Worker takes no {name}: configure the `runkeel` logger yourself")
        if name not in Settings.model_fields:
            known = [each for each in Settings.model_fields if each not in _SETTINGS_OF_THE_PROCESS]
            raise RunkeelError(f"Worker has no setting {name!r}. It has {', '.join(known)}")
    return read_settings(**given)
