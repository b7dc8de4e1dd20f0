"""What each command does. A handler is one transaction, and is safe to repeat."""

from collections.abc import Awaitable, Callable

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.children import RECALL
from runkeel.core.entries import RunRequested, RunRetried, RunStopping
from runkeel.core.jsontext import Json
from runkeel.core.status import FINISHED
from runkeel.engine.context import WorkerContext
from runkeel.engine.decisions import propose
from runkeel.engine.worker.scheduler import Scheduler
from runkeel.messages.reading import Received, Rejected
from runkeel.messages.signatures import ApproverKeys
from runkeel.store import agents, journal, outbox, runs, sessions, signals, waits
from runkeel.store.outcomes import finished_event
from runkeel.store.rows import RunRow
from runkeel.store.sessions import Session
from runkeel.store.writes import NewRun

Handler = Callable[[AsyncConnection, Received], Awaitable[str]]


class Commands:
    def __init__(
        self, worker: WorkerContext, scheduler: Scheduler, keys: ApproverKeys | None, erase: Handler
    ) -> None:
        self._worker, self._scheduler, self._keys = worker, scheduler, keys
        self._cancelled: int | None = None
        self._handlers: dict[str, Handler] = {
            "run": self._run,
            "cancel": self._cancel,
            "retry": self._retry,
            "decide": self._propose,
            "answer": self._propose,
            "resolve": self._propose,
            "erase": erase,
        }

    async def handle(self, command: Received) -> str:
        """Returns `accepted` or `duplicate`, or raises `Rejected`."""
        self._cancelled = None
        async with self._worker.db.transaction() as connection:
            outcome = await self._handlers[command.name](connection, command)
        if self._cancelled is not None:
            self._scheduler.interrupt(self._cancelled)
        self._scheduler.wake()
        return outcome

    def is_ordinary(self, command: Received) -> bool:
        """Whether a command is a `run` that needs nothing looked up or locked."""
        body = command.body
        agent = self._worker.agents.get(body["agent"]) if command.name == "run" else None
        return (
            agent is not None
            and "session_id" not in body
            and self._worker.tenants.find(body["tenant"]) is not None
            and ("max_cost_usd" not in body.get("limits", ()) or agent.priced)
        )

    def requested(self, command: Received, *, awaits_turn: bool = False) -> RunRequested:
        return RunRequested(
            at=self._worker.db.clock(),
            request=command.body,
            awaits_turn=awaits_turn,
            traceparent=command.traceparent,
        )

    async def _run(self, connection: AsyncConnection, command: Received) -> str:
        body = command.body
        if known := await runs.find(connection, body["tenant"], body["run_id"]):
            return await self._repeat(connection, known, command, "run_id")
        await self._admit(connection, body["tenant"], body["agent"], body.get("limits"))
        awaits_turn = await _join_session(connection, body["tenant"], body.get("session_id"))
        new = runs.new_run(self.requested(command, awaits_turn=awaits_turn), command.request_hash)
        return (
            "accepted" if await _create(connection, new) else await self._run(connection, command)
        )

    async def _admit(
        self, connection: AsyncConnection, tenant: str, agent: str, limits: Json | None
    ) -> None:
        if here := self._worker.agents.get(agent):
            # Otherwise the tenants are those of another module, whose worker checks them.
            if self._worker.tenants.find(tenant) is None:
                raise Rejected("unknown_tenant", f"tenant: {tenant!r} is not known")
            priced = {agent: here.priced}
        else:
            priced = await agents.priced(connection)
        if agent not in priced:
            known = ", ".join(list(priced)[:20])
            raise Rejected(
                "unknown_agent", f"agent: no worker serves {agent!r}; there are: {known}"
            )
        if limits and "max_cost_usd" in limits and not priced[agent]:
            problem = f"limits.max_cost_usd: the model of {agent!r} has no known price"
            raise Rejected("invalid_command", problem)

    async def _repeat(
        self, connection: AsyncConnection, run: RunRow, command: Received, field: str
    ) -> str:
        if run.request_hash != command.request_hash:
            problem = f"{field}: {run.run_id!r} was already used for a different request"
            raise Rejected("run_id_conflict", problem)
        if run.status in FINISHED:
            draft = await finished_event(connection, run)
            if "command_id" in command.body:
                draft.data["command_id"] = command.body["command_id"]
            again = outbox.stored(draft, self._worker.namespace)
            await outbox.add(connection, again._replace(created_at=self._worker.db.clock()))
        return "duplicate"

    async def _cancel(self, connection: AsyncConnection, command: Received) -> str:
        tenant, run_id = command.body["tenant"], command.body["run_id"]
        reason = command.body.get("reason", "the run was cancelled")
        cancel = RunStopping(
            code="cancelled", message=reason, command_id=command.body.get("command_id")
        )
        run = await runs.lock_by_name(connection, tenant, run_id)
        if run is None:
            kept = await runs.expect(connection, tenant, run_id, cancel)
            return "accepted" if kept else await self._cancel(connection, command)
        if run.cancelled or run.status in ("expected", "cancelled"):
            return "duplicate"
        if run.status in FINISHED:
            raise Rejected("too_late", f"run_id: the run has already {run.status}")
        self._cancelled = await signals.send(connection, run.id, cancel)
        # At once, or a child could start an effect while its parent waits for a slot.
        for child in await runs.open_below(connection, run.id):
            await signals.send(connection, child, RECALL)
        return "accepted"

    async def _propose(self, connection: AsyncConnection, command: Received) -> str:
        return await propose(connection, command, self._worker, self._keys)

    async def _retry(self, connection: AsyncConnection, command: Received) -> str:
        body = command.body
        tenant, request_hash = body["tenant"], command.request_hash
        if known := await runs.find(connection, tenant, body["new_run_id"]):
            return await self._repeat(connection, known, command, "new_run_id")
        if (old := await runs.find(connection, tenant, body["run_id"])) is None:
            raise Rejected("unknown_run", f"run_id: there is no run {body['run_id']!r}")
        awaits_turn = await _join_session(connection, tenant, old.session_id)
        old = await runs.lock(connection, old.id) or old
        if old.retried_as == body["new_run_id"]:
            return "duplicate"
        first = await _retriable(connection, old)
        await self._admit(connection, tenant, old.agent, body.get("limits"))
        assert old.finished_at is not None
        retried = RunRetried(
            at=max(self._worker.db.clock(), old.finished_at + 1),
            run_id=body["new_run_id"],
            resolved=await waits.resolved(connection, old.id) or None,
            awaits_turn=awaits_turn,
            **{name: body.get(name) for name in ("limits", "by", "command_id")},
        )
        new = runs.new_run(first, request_hash)
        new.run_id, new.created_at = retried.run_id, retried.at
        if (row := await _create(connection, new)) is None:
            return await self._retry(connection, command)
        await runs.continue_as(connection, old, row, retried)
        return "accepted"


async def _join_session(connection: AsyncConnection, tenant: str, session_id: str | None) -> bool:
    """Whether a new run of the session has to wait for its turn."""
    if session_id is None:
        return False
    await sessions.lock(connection, session := Session(tenant, session_id))
    return await sessions.first_open(connection, session) is not None


async def _create(connection: AsyncConnection, new: NewRun) -> int | None:
    """None if another worker has just taken the name."""
    cancels = await runs.take_expected(connection, new.tenant, new.run_id)
    row = (await runs.create(connection, [new])).get((new.tenant, new.run_id))
    if row is not None and cancels:
        await signals.send(connection, row, *cancels)
    return row


async def _retriable(connection: AsyncConnection, old: RunRow) -> RunRequested:
    if old.status != "failed":
        raise Rejected("not_allowed", f"run_id: only a failed run is retried; it is {old.status}")
    if old.parent is not None:
        raise Rejected("not_allowed", "run_id: a child is not retried on its own")
    # Two continuations would each do what is left.
    if old.retried_as:
        raise Rejected("too_late", f"run_id: it was already retried as {old.retried_as!r}")
    if (first := await journal.first_entry(connection, old.id)) is None:
        raise Rejected("too_late", "run_id: the run's content was erased")
    if call := await waits.any_open(connection, old.tenant, old.run_id):
        raise Rejected("not_allowed", f"run_id: first resolve {call}, whose outcome is unknown")
    session = Session(old.tenant, old.session_id) if old.session_id else None
    if session and await sessions.latest(connection, session) != old.id:
        raise Rejected("too_late", "run_id: its session has gone on with a later run")
    return first
