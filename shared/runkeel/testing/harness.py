"""A harness that runs agents through the real intake, executor and relay, in a test's process."""

import json
import uuid
from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any, Literal, Self, TypeVar, Unpack

import httpx2

from runkeel import defaults
from runkeel.client.client import Client
from runkeel.client.connections import Connections
from runkeel.client.options import RunOptions, UploadOptions
from runkeel.core.limits import MAX_SECONDS, Duration, as_seconds
from runkeel.core.times import SECOND
from runkeel.core.waits.approval import ApprovalRequested
from runkeel.definitions.agent import Agent
from runkeel.definitions.deployment import Deployment, Lifespan
from runkeel.definitions.error_handlers import ErrorFunction, as_error_handlers
from runkeel.definitions.schedule import Schedule
from runkeel.definitions.schedule_set import ScheduleSet
from runkeel.definitions.tenant import TenantSource
from runkeel.engine.engine import Engine, Options, open_engine
from runkeel.engine.worker import unclaimed, upload_purger
from runkeel.errors import RunkeelError
from runkeel.messages import events as ev
from runkeel.messages.reading import Rejected
from runkeel.store import schema
from runkeel.store.database import Database
from runkeel.store.schedule_listings import ScheduleSummary
from runkeel.store.scratch import empty_database
from runkeel.testing.direct import Direct
from runkeel.testing.pacer import Pacer
from runkeel.testing.scripted import ScriptedModel
from runkeel.testing.tool_errors import ToolErrors
from runkeel.testing.views import RunView, deferrals, read_view

_Asked = TypeVar("_Asked")


class _HarnessClient(Client):
    """A client on the harness's own broker and database, whatever the environment says."""

    def __init__(self, broker: Direct, db: Database) -> None:
        self._attach(Connections(broker, db, defaults.NAMESPACE), "default")


class Harness:
    """A worker with no server. Use it with `async with`.

    Each method returns once no run can go further, and raises `Rejected` for a refused command.

    Args:
        model: Answers every model call. With None the agents' own models are called.
        tenants: As a module's `tenants`.
        lifespan: As a module's `lifespan`.
        schedules: As those of a module. They tick as the clock goes on, or is advanced.
        database_url: By default a temporary SQLite file. `advance` needs SQLite.
        on_error: A function of `(ctx, exception)`, as a module's `@on_error`.
        raise_tool_errors: Raise in the test what a run would otherwise only list in `tool_errors`.
    """

    def __init__(
        self,
        agents: Agent | Iterable[Agent],
        model: ScriptedModel | None,
        *,
        tenants: TenantSource = None,
        lifespan: Lifespan | None = None,
        schedules: Iterable[Schedule] | None = None,
        database_url: str | None = None,
        concurrency: int = 200,
        on_error: ErrorFunction | None = None,
        raise_tool_errors: bool = False,
    ) -> None:
        self._deployment = Deployment(
            _as_list(agents), tenants, lifespan, _new_set(schedules), as_error_handlers(on_error)
        )
        self._tool_errors = ToolErrors()
        self._raises_tool_errors = raise_tool_errors
        self._model = model
        self._database_url = database_url
        self._concurrency = concurrency
        self._broker = Direct()
        self._events: list[ev.Event] = []
        self._stack = AsyncExitStack()
        self._worker = AsyncExitStack()  # Apart from the rest, so that `restart` can close it.
        self._engine: Engine

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            url = self._database_url or await stack.enter_async_context(empty_database())
            self._db = Database(url)
            stack.push_async_callback(self._db.close)
            await schema.migrate(self._db, defaults.NAMESPACE)
            self.client: Client = _HarnessClient(self._broker, self._db)
            await stack.enter_async_context(self.client)
            await stack.enter_async_context(self._worker)
            await self._start_worker()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    @property
    def events(self) -> list[ev.Event]:
        """Every event so far."""
        new = self._broker.published[len(self._events) :]
        self._events += (ev.Event.model_validate(json.loads(body)) for body in new)
        return list(self._events)

    @property
    def live(self) -> list[ev.Event]:
        """Every live message so far. Deltas that came together may have been joined."""
        return [ev.Event.model_validate(json.loads(body)) for body in self._broker.published_live]

    async def run(
        self, input: Any, *, agent: str | None = None, **options: Unpack[RunOptions]
    ) -> RunView:
        """Run the first agent, or the named one."""
        agent = agent or next(iter(self._deployment.agents))
        events_before = len(self.events)
        run_id = await self.client.submit(agent, input, **options)
        return await self._view_after_command(
            events_before, run_id, options.get("tenant") or "default"
        )

    async def upload(self, data: bytes, **options: Unpack[UploadOptions]) -> str:
        """Store a file, and return its `url` for `attachments`."""
        return await self.client.upload(data, **options)

    async def approve(
        self,
        run: RunView,
        approval: ApprovalRequested | None = None,
        *,
        by: str = "tester",
        arguments: Mapping[str, Any] | None = None,
    ) -> RunView:
        """Approve the given call, or the first that waits."""
        approval_id = _chosen_or_first(approval, run.approvals, "approval").approval_id
        return await self._send(
            run, "decide", approval_id=approval_id, verdict="approve", by=by, arguments=arguments
        )

    async def reject(
        self,
        run: RunView,
        approval: ApprovalRequested | None = None,
        *,
        by: str = "tester",
        comment: str | None = None,
    ) -> RunView:
        """Reject the given call, or the first that waits."""
        approval_id = _chosen_or_first(approval, run.approvals, "approval").approval_id
        return await self._send(
            run, "decide", approval_id=approval_id, verdict="reject", by=by, comment=comment
        )

    async def answer(self, run: RunView, answer: Any) -> RunView:
        """Answer the first question that waits."""
        question_id = _chosen_or_first(None, run.questions, "question").question_id
        return await self._send(run, "answer", question_id=question_id, answer=answer)

    async def resolve(
        self,
        run: RunView,
        outcome: Literal["done", "retry", "failed"],
        *,
        by: str = "tester",
        result: Any = None,
    ) -> RunView:
        """Settle the first call whose outcome is unknown."""
        call_id = _chosen_or_first(None, run.unknowns, "unknown outcome").call_id
        return await self._send(
            run, "resolve", call_id=call_id, outcome=outcome, by=by, result=result
        )

    async def complete(
        self,
        run: RunView,
        result: Any = None,
        *,
        error: str | None = None,
        idempotency_key: str | None = None,
    ) -> RunView:
        """Complete the call with this key, by default the run's first that is deferred.

        If none is deferred any more, it is the last that was, so this can be late or a repeat.
        """
        if idempotency_key is None:
            calls = run.deferred or deferrals(self.events, run.tenant, run.run_id)[-1:]
            idempotency_key = _chosen_or_first(None, calls, "deferred call").idempotency_key
        events_before = len(self.events)
        await self.client.complete(idempotency_key, result, error=error, tenant=run.tenant)
        await self._run_until_idle()
        self._raise_if_rejected(events_before, "idempotency_key", idempotency_key)
        return await self._view(run.run_id, run.tenant)

    async def cancel(self, run: RunView) -> RunView:
        """End the run, its children and its open approvals."""
        return await self._send(run, "cancel")

    async def pause(
        self,
        *,
        agent: str | None = None,
        agent_version: str | None = None,
        tool: str | None = None,
        tenant: str = "default",
    ) -> str:
        """Pause an agent, a tool or, with neither, the tenant. Return the pause's id."""
        return await self.client.pause(
            agent=agent,
            agent_version=agent_version,
            tool=tool,
            by="tester",
            tenant=tenant,
            wait=MAX_SECONDS,
        )

    async def resume(self, pause_id: str, *, tenant: str = "default") -> None:
        """End a pause, and let its runs go on."""
        await self.client.resume(pause_id, by="tester", tenant=tenant, wait=MAX_SECONDS)
        await self._run_until_idle()

    async def schedules(self) -> list[ScheduleSummary]:
        """The schedules of all tenants, each with its next tick and its last run."""
        await self._run_until_idle()
        return await self.client.schedules(tenant="*")

    async def pause_schedule(self, name: str, *, tenant: str = "default") -> None:
        """Stop a schedule's ticks until it is resumed."""
        await self.client.pause_schedule(name, by="tester", tenant=tenant, wait=MAX_SECONDS)

    async def resume_schedule(self, name: str, *, tenant: str = "default") -> None:
        """Let a schedule go on from its next tick."""
        await self.client.resume_schedule(name, by="tester", tenant=tenant, wait=MAX_SECONDS)

    async def trigger_schedule(self, name: str, *, tenant: str = "default") -> RunView:
        """Start a run of a schedule now."""
        events_before = len(self.events)
        run_id = await self.client.trigger_schedule(name, by="tester", tenant=tenant)
        return await self._view_after_command(events_before, run_id, tenant)

    async def get(self, run: RunView | str, *, tenant: str = "default") -> RunView:
        """A run as it stands once nothing can go further."""
        await self._run_until_idle()
        if isinstance(run, str):
            return await self._view(run, tenant)
        return await self._view(run.run_id, run.tenant)

    async def advance(self, duration: Duration) -> None:
        """Move the clock on, in one jump, so that sleeps end, waits expire and runs start."""
        if not self._db.is_local_file:
            raise RunkeelError("only on SQLite can the clock be advanced")
        self._db.clock.advance(int(as_seconds("duration", duration) * SECOND))
        await unclaimed.reject_all(self._engine.worker)
        while await upload_purger.purge(self._db):
            pass
        await self._run_until_idle()

    async def restart(
        self,
        agents: Agent | Iterable[Agent] | None = None,
        *,
        schedules: Iterable[Schedule] | None = None,
    ) -> None:
        """Cut off what is in flight and start a worker, with other agents or schedules if given."""
        await self._engine.stop(grace_seconds=0)
        await self._worker.aclose()
        if agents is not None or schedules is not None:
            old = self._deployment
            served = list(old.versions.values()) if agents is None else _as_list(agents)
            if schedules is None and old.schedules:
                schedules = old.schedules.of_agents(Deployment(served).agents)
            self._deployment = Deployment(
                served, old.tenant_source, old.lifespan, _new_set(schedules), old.error_handlers
            )
        await self._start_worker()

    async def _start_worker(self) -> None:
        http = None
        if self._model:
            transport = httpx2.MockTransport(self._ask_model)
            http = httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1/v1")
        # No other worker can have a version that this one lacks, so none is waited for.
        options = Options(
            version_grace_seconds=0,
            confirms_pauses_after=0,
            concurrency=self._concurrency,
            http=http,
            observers=[self._tool_errors],
        )
        self._engine = await self._worker.enter_async_context(
            open_engine(self._db, self._broker, self._deployment, options)
        )
        # A real worker reads the time before it starts. Without that, a due tick could be missed.
        await self._db.set_clock()
        await self._engine.start()

    async def _ask_model(self, request: httpx2.Request) -> httpx2.Response:
        assert self._model is not None
        answer = await self._model._respond(request.url.path, request.content, request.headers)
        return httpx2.Response(answer.status, headers=answer.headers, content=answer.body)

    async def _send(self, run: RunView, command: str, **fields: Any) -> RunView:
        events_before = len(self.events)
        await self.client.send(command, {"run_id": run.run_id, "tenant": run.tenant, **fields})
        return await self._view_after_command(events_before, run.run_id, run.tenant)

    async def _view_after_command(self, events_before: int, run_id: str, tenant: str) -> RunView:
        """Return the run once all is idle, or raise `Rejected` if a new event refuses a command."""
        await self._run_until_idle()
        self._raise_if_rejected(events_before, "run_id", run_id)
        return await self._view(run_id, tenant)

    def _raise_if_rejected(self, events_before: int, id_field: str, value: str) -> None:
        for event in self.events[events_before:]:
            if event.name == "command.rejected" and event.data.get(id_field) == value:
                raise Rejected(event.data["error"]["code"], event.data["error"]["message"])

    async def _run_until_idle(self) -> None:
        """Wait until no run can go further. Raise what the worker or the script has raised."""
        await Pacer(self._engine, has_scripted_model=self._model is not None).run_until_idle()
        if self._raises_tool_errors:  # First, since a script may have failed only because of it.
            self._tool_errors.raise_first_new()
        if self._model and self._model.errors:
            raise self._model.errors.pop()

    async def _view(self, run_id: str, tenant: str) -> RunView:
        view = await read_view(self._db, self.events, tenant, run_id)
        return replace(view, tool_errors=self._tool_errors.of_run(tenant, run_id))


def _as_list(agents: Agent | Iterable[Agent]) -> list[Agent]:
    return [agents] if isinstance(agents, Agent) else list(agents)


def _new_set(schedules: Iterable[Schedule] | None) -> ScheduleSet | None:
    """Return schedules as those of a new deploy, which are in force at once."""
    return None if schedules is None else ScheduleSet(schedules, version=uuid.uuid4().hex)


def _chosen_or_first(chosen: _Asked | None, waiting: list[_Asked], what: str) -> _Asked:
    if chosen is None and not waiting:
        raise RunkeelError(f"the run has no open {what}")
    return chosen or waiting[0]
