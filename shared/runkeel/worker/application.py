"""The worker as a FastStream application: its routes, and the order in which it starts and stops.

| stage         | what the worker does                                    |
|---------------|---------------------------------------------------------|
| lifespan      | opens its port, if it has one, until the very end       |
| on_startup    | waits for the database, and checks or migrates it       |
| broker start  | waits for the broker                                    |
| after_startup | starts the engine, which subscribes to the commands     |
| on_shutdown   | drains: takes nothing new, and lets calls in flight end |
| broker stop   | disconnects                                             |
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from faststream.asgi import AsgiFastStream, AsgiResponse, get
from faststream.asgi.response import JSONResponse
from faststream.asgi.types import Receive, Scope, Send
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from runkeel.backoff import Backoff
from runkeel.brokers.base import Broker
from runkeel.brokers.registry import protocol_of
from runkeel.engine.engine import Engine
from runkeel.errors import RunkeelError
from runkeel.logs import log
from runkeel.messages import asyncapi
from runkeel.serving import bind, serving
from runkeel.store import schema
from runkeel.store.database import Database
from runkeel.worker.http import plain_text
from runkeel.worker.monitor import Monitor, Probe
from runkeel.worker.settings import Settings

_PORT_ADVICE = "give each worker its own --http-port, or 0 for a free one"


class WorkerApplication(AsgiFastStream):
    """One worker's FastStream application.

    Its routes only report: none of them changes anything or shows a run's content.
    """

    def __init__(
        self,
        settings: Settings,
        db: Database,
        broker: Broker,
        engine: Engine,
        monitor: Monitor,
        *,
        is_guest: bool,
    ) -> None:
        self._settings = settings
        self._db = db
        self.engine = engine
        self.monitor = monitor
        self._is_guest = is_guest
        self._port: int | None = None
        super().__init__(
            asgi_routes=[
                ("/metrics", get(self._metrics)),
                ("/healthz", get(self._liveness)),
                ("/readyz", get(self._readiness)),
                ("/asyncapi.json", get(self._asyncapi)),
            ],
            lifespan=self._keep_port_open,
            on_startup=[self._wait_for_database],
            after_startup=[self._start_engine],
            on_shutdown=[self._drain],
            # FastStream's own logger would print an exception's text, which may hold anything.
            logger=logging.getLogger("runkeel.worker"),
        )
        self.brokers.append(_BrokerLifecycle(broker, monitor))  # type: ignore[arg-type]

    @asynccontextmanager
    async def started(self) -> AsyncIterator[None]:
        """Start the worker. It drains when the context is left."""
        async with self.lifespan_context(), self:
            yield

    @property
    def is_at_work(self) -> bool:
        """Whether the worker has started, and takes commands."""
        return self.monitor.started and self.engine.ready

    @property
    def start_problem(self) -> str:
        """Why the worker has yet to start. Unlike a probe's answer, it may name a server."""
        return str(self.monitor.start_error or self.readiness().text)

    def liveness(self) -> Probe:
        return self.monitor.liveness(self.engine)

    def readiness(self) -> Probe:
        return self.monitor.readiness(self.engine)

    @asynccontextmanager
    async def _keep_port_open(self) -> AsyncIterator[None]:
        """Serve the routes, so that probes are answered while the worker starts and drains."""
        if self._is_guest and "http_port" not in self._settings.model_fields_set:
            yield
            return
        with bind(self._settings.http_host, self._settings.http_port, _PORT_ADVICE) as listener:
            self._port = listener.getsockname()[1]
            async with serving(self, listener, is_guest=self._is_guest):
                yield

    async def _wait_for_database(self) -> None:
        """Migrate a SQLite file. Only check PostgreSQL, which other workers may be using."""
        for notice in self._db.connector.notices:
            log.warning(notice)
        if self._db.is_local_file:
            await schema.migrate(self._db, self._settings.namespace)
        else:
            verify = partial(schema.verify, self._db, self._settings.namespace)
            await _wait_out(schema.Unreachable, verify, self.monitor)

    async def _start_engine(self) -> None:
        await self.engine.start()
        self.monitor.started = True
        agents = sorted(self.engine.worker.agents)
        log.info("the worker is started", agents=agents, http_port=self._port)

    async def _drain(self) -> None:
        log.info("the worker is draining", runs=len(self.engine.scheduler.tasks))
        await self.engine.stop(self._settings.grace_seconds)

    async def _metrics(self, scope: Scope) -> AsgiResponse:
        headers = {"content-type": CONTENT_TYPE_PLAIN_0_0_4}
        return AsgiResponse(await self.monitor.scrape(), headers=headers)

    async def _liveness(self, scope: Scope) -> AsgiResponse:
        probe = self.liveness()
        return plain_text(probe.text, probe.status)

    async def _readiness(self, scope: Scope) -> AsgiResponse:
        probe = self.readiness()
        return plain_text(probe.text, probe.status)

    async def _asyncapi(self, scope: Scope) -> AsgiResponse:
        """Describe the messages from their models. The handlers take bytes, and so say nothing."""
        url = self._settings.broker_url
        scheme = protocol_of(url) if url else None
        return JSONResponse(asyncapi.document(self._settings.namespace, scheme))

    async def not_found(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer an unknown path with the list of known ones."""
        paths = ", ".join(path for path, _ in self.routes)
        await plain_text(f"not found; there are {paths}", 404)(scope, receive, send)


class _BrokerLifecycle:
    """What the application starts and stops as its broker.

    It cannot hold one of FastStream's own brokers. An adapter builds a new one after each outage,
    and a worker on a SQLite file has none.
    """

    def __init__(self, broker: Broker, monitor: Monitor) -> None:
        self._broker = broker
        self._monitor = monitor

    async def start(self) -> None:
        await _wait_out(RunkeelError, self._broker.connect, self._monitor)

    async def stop(self) -> None:
        await self._broker.close()


async def _wait_out(
    outage: type[RunkeelError], attempt: Callable[[], Awaitable[None]], monitor: Monitor
) -> None:
    """Try until `outage` is no longer raised: a new worker waits, as a running one would."""
    backoff = Backoff(first=0.25, longest=5)
    while True:
        try:
            await attempt()
        except outage as error:
            log.warning("the worker cannot start yet, and will try again", error=str(error))
            monitor.start_error = error
        else:
            monitor.start_error = None
            return
        await backoff.sleep()
