"""Runs agents through the real intake, executor and relay, in the test's own process."""

import asyncio
import json
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeVar, Unpack

import httpx2
from sqlalchemy import exists, func, select

from runkeel import defaults
from runkeel.client.client import Client, RunOptions
from runkeel.client.link import Link
from runkeel.core.limits import Duration, as_seconds
from runkeel.core.run import fold
from runkeel.core.times import SECOND
from runkeel.definitions.agent import Agent
from runkeel.definitions.deployment import Deployment, Lifespan
from runkeel.definitions.tenant import TenantSource
from runkeel.engine.engine import Engine, Options, open_engine
from runkeel.errors import RunkeelError
from runkeel.messages import events as ev
from runkeel.messages.reading import Rejected
from runkeel.store import journal, runs, schema, tables
from runkeel.store.database import Database
from runkeel.store.outcomes import finished_event
from runkeel.testing.direct import Direct
from runkeel.testing.scripted import ScriptedModel

_Asked = TypeVar("_Asked")


@dataclass(frozen=True, kw_only=True)
class RunView:
    """A run at a moment when it has ended, or waits for a person or a time."""

    run_id: str
    tenant: str
    status: str
    usage: ev.Usage
    output: Any = None
    error: ev.Error | None = None
    effects: list[ev.Effect] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)
    approvals: list[ev.ApprovalRequested] = field(default_factory=list)
    questions: list[ev.QuestionAsked] = field(default_factory=list)
    unknowns: list[ev.OutcomeUnknown] = field(default_factory=list)


class Harness:
    """A worker with no server. Use it with `async with`.

    Each method returns once no run can go further, and raises `Rejected` for a refused command.

    Args:
        model: Answers every model call. With None the agents' own models are called.
        tenants: As a module's `tenants`.
        lifespan: As a module's `lifespan`.
        database_url: By default a temporary SQLite file. `advance` needs SQLite.
    """

    def __init__(
        self,
        agents: Agent | Iterable[Agent],
        model: ScriptedModel | None,
        *,
        tenants: TenantSource = None,
        lifespan: Lifespan | None = None,
        database_url: str | None = None,
        concurrency: int = 200,
    ) -> None:
        self._deployment = Deployment(_listed(agents), tenants, lifespan)
        self._model, self._url, self._concurrency = model, database_url, concurrency
        self._broker = Direct()
        self._events: list[ev.Event] = []
        self._stack, self._worker = AsyncExitStack(), AsyncExitStack()
        self._engine: Engine

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="runkeel-"))
            self._db = Database(self._url or f"sqlite:///{folder}/runkeel.db")
            stack.push_async_callback(self._db.close)
            await schema.migrate(self._db, defaults.NAMESPACE)
            self.client = Client.__new__(Client)
            self.client._attach(Link(self._broker, self._db, defaults.NAMESPACE), "default")
            await stack.enter_async_context(self.client)
            await stack.enter_async_context(self._worker)
            await self._start()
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

    async def run(
        self, input: Any, *, agent: str | None = None, **options: Unpack[RunOptions]
    ) -> RunView:
        """Run the first agent, or the named one."""
        agent, seen = agent or next(iter(self._deployment.agents)), len(self.events)
        run_id = await self.client.submit(agent, input, **options)
        return await self._after(seen, run_id, options.get("tenant") or "default")

    async def approve(
        self,
        run: RunView,
        approval: ev.ApprovalRequested | None = None,
        *,
        by: str = "tester",
        arguments: Mapping[str, Any] | None = None,
    ) -> RunView:
        """Approve the given call, or the first that waits."""
        approval_id = _pick(approval, run.approvals, "approval").approval_id
        fields = {"approval_id": approval_id, "by": by, "arguments": arguments}
        return await self._send(run, "decide", verdict="approve", **fields)

    async def reject(
        self,
        run: RunView,
        approval: ev.ApprovalRequested | None = None,
        *,
        by: str = "tester",
        comment: str | None = None,
    ) -> RunView:
        """Reject the given call, or the first that waits."""
        approval_id = _pick(approval, run.approvals, "approval").approval_id
        fields = {"approval_id": approval_id, "by": by, "comment": comment}
        return await self._send(run, "decide", verdict="reject", **fields)

    async def answer(self, run: RunView, answer: Any) -> RunView:
        """Answer the first question that waits."""
        question_id = _pick(None, run.questions, "question").question_id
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
        call_id = _pick(None, run.unknowns, "unknown outcome").call_id
        fields = {"call_id": call_id, "outcome": outcome, "by": by, "result": result}
        return await self._send(run, "resolve", **fields)

    async def cancel(self, run: RunView) -> RunView:
        """End the run, its children and its open approvals."""
        return await self._send(run, "cancel")

    async def get(self, run: RunView | str, *, tenant: str = "default") -> RunView:
        """A run as it stands once nothing can go further."""
        await self._settle()
        return await self._view(*((run, tenant) if isinstance(run, str) else _name(run)))

    async def advance(self, duration: Duration) -> None:
        """Move the clock on, so that approvals expire and delayed runs start."""
        if not self._db.is_local_file:
            raise RunkeelError("only on SQLite can the clock be advanced")
        self._db.clock.advance(int(as_seconds("duration", duration) * SECOND))
        await self._settle()

    async def restart(self, agents: Agent | Iterable[Agent] | None = None) -> None:
        """Cut off whatever is in flight and start a new worker, with other agents if given."""
        await self._engine.stop(grace_seconds=0)
        await self._worker.aclose()
        if agents is not None:
            old = self._deployment
            self._deployment = Deployment(_listed(agents), old.tenant_source, old.lifespan)
        await self._start()

    async def _start(self) -> None:
        http = None
        if self._model:
            transport = httpx2.MockTransport(self._ask_model)
            http = httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1/v1")
        options = Options(concurrency=self._concurrency, http=http)
        self._engine = await self._worker.enter_async_context(
            open_engine(self._db, self._broker, self._deployment, options)
        )
        await self._engine.start()

    async def _ask_model(self, request: httpx2.Request) -> httpx2.Response:
        assert self._model is not None
        asked = (request.url.path, request.content, request.headers)
        status, headers, body = await self._model._respond(*asked)
        return httpx2.Response(status, headers=headers, content=body)

    async def _send(self, run: RunView, command: str, **fields: Any) -> RunView:
        seen = len(self.events)
        await self.client.send(command, {"run_id": run.run_id, "tenant": run.tenant, **fields})
        return await self._after(seen, *_name(run))

    async def _after(self, seen: int, run_id: str, tenant: str) -> RunView:
        await self._settle()
        for event in self.events[seen:]:
            if event.name == "command.rejected" and event.subject == run_id:
                raise Rejected(event.data["error"]["code"], event.data["error"]["message"])
        return await self._view(run_id, tenant)

    async def _settle(self) -> None:
        failure = asyncio.create_task(self._engine.failure())
        try:
            while await self._busy():
                if tasks := self._engine.scheduler.tasks.values():
                    await asyncio.wait([*tasks, failure], return_when=asyncio.FIRST_COMPLETED)
                else:
                    self._engine.scheduler.poll()
                    await asyncio.sleep(0.005)
                if failure.done():
                    raise failure.result()
        finally:
            failure.cancel()
        if self._model and self._model.errors:
            raise self._model.errors.pop()

    async def _busy(self) -> bool:
        """Nobody wants to sit through a back-off, so where it can the clock skips one."""
        run, db = tables.runs.c, self._db
        moving = run.status.in_(("queued", "running")) | (run.wake_at <= db.clock())
        pausing = select(func.min(run.wake_at)).where(run.waiting_on.in_(("backoff", "budget")))
        query = select(exists().where(moving), exists(tables.outbox), pausing.scalar_subquery())
        async with db.read() as connection:
            moves, publishes, pause_ends = (await connection.execute(query)).one()
        if pause_ends and db.is_local_file and self._model and not moves:
            db.clock.advance(max(pause_ends - db.clock(), 0))
        return bool(moves or publishes or pause_ends)

    async def _view(self, run_id: str, tenant: str) -> RunView:
        waits = tables.waits.c
        asking = select(waits.id).where(waits.run_id == run_id, waits.tenant == tenant)
        async with self._db.read() as connection:
            if (row := await runs.find(connection, tenant, run_id)) is None:
                raise RunkeelError(f"there is no run {run_id!r}")
            run = fold(await journal.read(connection, row.id))
            open_waits = set(await connection.scalars(asking.where(waits.verdict.is_(None))))
            ended = (await finished_event(connection, row)).data if row.finished_at else {}

        def still_open(name: str, id_field: str) -> list[Any]:
            asked = {e.data[id_field]: e.data for e in self.events if e.name == name}
            model = ev.EVENT_MODELS[name]
            return [model.model_validate(data) for id, data in asked.items() if id in open_waits]

        return RunView(
            run_id=run_id,
            tenant=tenant,
            status=row.status,
            usage=ev.Usage.model_validate(ended.get("usage") or run.usage.public()),
            output=ended.get("output"),
            error=ev.Error.model_validate(ended["error"]) if ended.get("error") else None,
            effects=[ev.Effect.model_validate(effect) for effect in run.effects],
            state=run.state,
            approvals=still_open("approval.requested", "approval_id"),
            questions=still_open("question.asked", "question_id"),
            unknowns=still_open("outcome.unknown", "call_id"),
        )


def _listed(agents: Agent | Iterable[Agent]) -> list[Agent]:
    return [agents] if isinstance(agents, Agent) else list(agents)


def _name(run: RunView) -> tuple[str, str]:
    return run.run_id, run.tenant


def _pick(chosen: _Asked | None, waiting: list[_Asked], what: str) -> _Asked:
    if chosen is None and not waiting:
        raise RunkeelError(f"the run has no open {what}")
    return chosen or waiting[0]
