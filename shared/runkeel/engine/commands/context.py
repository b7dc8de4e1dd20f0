"""What a command's handler works with."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.brokers.base import Delivery
from runkeel.core.wire.commands import Command
from runkeel.core.wire.events import EventData
from runkeel.engine.context import WorkerContext
from runkeel.messages.envelopes import EventDraft
from runkeel.messages.reading import Rejected
from runkeel.store import outbox, runs
from runkeel.store.rows import RunRow


@dataclass(frozen=True)
class CommandContext:
    """The transaction in which one command is handled, and the worker that handles it."""

    worker: WorkerContext
    connection: AsyncConnection
    traceparent: str | None = None
    delivery: Delivery | None = None  # None for a schedule's tick.
    # What to do once the transaction has committed. None of it may be needed for correctness.
    after_commit: list[Callable[[], None]] = field(default_factory=list)

    def interrupt_after_commit(self, cancelled_rows: Iterable[int]) -> None:
        """Have these runs told at once that they were cancelled, if they execute in this worker."""
        for row in cancelled_rows:
            self.after_commit.append(partial(self.worker.interrupt_run, row))

    async def require_run(self, tenant: str, run_id: str) -> RunRow:
        run = await runs.find(self.connection, tenant, run_id)
        if run is None:
            raise unknown_run(run_id)
        return run

    def verify_signature(self, command: Command, arguments_hash: str | None = None) -> None:
        """Raise `Rejected` if the worker has approver keys and the signature does not hold."""
        if self.worker.approver_keys:
            self.worker.approver_keys.verify(self.worker.namespace, command, arguments_hash)

    async def publish(self, draft: EventDraft[EventData]) -> None:
        """Put an event in the outbox, to be published if the transaction commits."""
        event = outbox.stored(draft, self.worker.namespace, created_at=self.worker.db.clock())
        await outbox.add(self.connection, event)


def unknown_run(run_id: str) -> Rejected:
    return Rejected("unknown_run", f"run_id: there is no run {run_id!r}")
