"""Taking commands from the broker. Each is committed, or its dead letter is, before its ack."""

import time
import uuid
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from runkeel import failpoints
from runkeel.brokers.base import Delivery
from runkeel.core.entries import RunRequested
from runkeel.core.jsontext import digest
from runkeel.core.status import Status
from runkeel.core.times import SECOND
from runkeel.engine.commands import refusal
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.commands.dispatch import Dispatcher
from runkeel.engine.commands.run import needs_no_lookup
from runkeel.engine.context import WorkerContext
from runkeel.engine.lease import Lease
from runkeel.engine.observer import CommandOutcome
from runkeel.engine.worker.scheduler import Scheduler
from runkeel.logs import error_fields, log
from runkeel.messages.catalog import (
    COMMAND_MODELS,
    PauseCommand,
    RunCommand,
    ScheduleCommand,
    StartCommand,
)
from runkeel.messages.reading import Received, Rejected, named_ids, read_command
from runkeel.store import dead_letters, runs
from runkeel.store.batcher import MAX_BATCH, Batcher
from runkeel.store.writes import NewRun, RunName

_BYTES_THAT_IDENTIFY_A_DELIVERY = 4096


class _SimpleRun(NamedTuple):
    """A `run` command that needs nothing looked up, and so can be created together with others."""

    delivery: Delivery
    received: Received
    requested: RunRequested
    new: NewRun


class Intake:
    """The task that turns deliveries into rows, in the order in which the broker gave them.

    The loop of a run never runs here. Intake only stores the command, and the scheduler starts
    the run in a task of its own.
    """

    def __init__(self, worker: WorkerContext, scheduler: Scheduler) -> None:
        self._worker = worker
        self._db = worker.db
        self._scheduler = scheduler
        self._dispatcher = Dispatcher(worker)
        self._batcher = Batcher(self._take_batch)

    async def serve(self) -> None:
        await self._batcher.serve()

    async def take(self, delivery: Delivery) -> None:
        """Return once the delivery is committed, however long the database is away."""
        await self._batcher.join(delivery)

    async def _take_batch(self, deliveries: Sequence[Delivery]) -> list[None]:
        """Take deliveries in order, with each unbroken series of simple runs in one statement."""
        failpoints.reach("intake.before")
        series: dict[RunName, _SimpleRun] = {}
        readings = [_read(delivery) for delivery in deliveries]
        await self._worker.tenants.refresh(_tenants_to_check(readings))
        for delivery, received in zip(deliveries, readings, strict=True):
            if isinstance(received, Rejected):
                await self._reject(delivery, received)
                continue
            simple = self._as_simple_run(delivery, received)
            if simple and simple.new.name not in series:
                series[simple.new.name] = simple
            else:
                await self._create_together(list(series.values()))
                series.clear()
                await self._take_alone(delivery, received)
        await self._create_together(list(series.values()))
        failpoints.reach("intake.after")
        if any(simple.new.owner for simple in series.values()):
            await self._let_earlier_runs_start()
        return [None] * len(deliveries)

    async def _let_earlier_runs_start(self) -> None:
        """Wait for the last batch's runs, so that requests are taken no faster than they start.

        Every later command waits too, and one may be a cancel. So this does not wait if the queue
        holds more runs than one batch could have started.
        """
        crowd_queue = self._worker.crowd_queue
        if crowd_queue.length <= MAX_BATCH:
            await crowd_queue.wait_if_crowded()

    def _as_simple_run(self, delivery: Delivery, received: Received) -> _SimpleRun | None:
        command = received.command
        if not isinstance(command, RunCommand) or not needs_no_lookup(self._worker, command):
            return None
        requested = command.first_entry(self._db.clock(), received.traceparent)
        new = runs.new_run(requested, command.request_hash)
        return _SimpleRun(delivery, received, requested, new)

    async def _create_together(self, series: list[_SimpleRun]) -> None:
        """Create runs in one statement, which also claims those that this worker has slots for."""
        if not series:
            return
        lease_seconds = self._worker.lease_seconds
        new_runs = [simple.new for simple in series]
        for new in new_runs:
            if self._scheduler.reserve_slot(new.tenant, new.agent):
                new.status = Status.RUNNING
                new.owner = self._worker.name
                new.epoch = 1

        async def create() -> dict[RunName, int]:
            async with self._db.write() as connection:
                return await runs.create(connection, new_runs, int(lease_seconds * SECOND))

        good_until = time.monotonic() + lease_seconds
        rows: dict[RunName, int] = {}
        try:
            rows = await self._db.retry_while_down(create)
        finally:
            for simple in series:
                self._hand_to_scheduler(simple, rows.get(simple.new.name), good_until)
        for simple in series:
            if simple.new.name in rows:
                self._count(RunCommand.name, CommandOutcome.ACCEPTED)
            else:  # Its id is taken, by a repeat, another request or an early cancel.
                await self._take_alone(simple.delivery, simple.received)

    def _hand_to_scheduler(self, simple: _SimpleRun, row: int | None, good_until: float) -> None:
        """Use or free the slot that was reserved for a run. `row` is None if it was not created."""
        if simple.new.owner is None:
            if row is not None:
                self._scheduler.wake_for(simple.new.tenant, simple.new.created_at)
        elif row is None:
            self._scheduler.fill_slot(None)
        else:
            self._scheduler.fill_slot(
                Lease(row, epoch=1, position=1, good_until=good_until, requested=simple.requested)
            )

    async def _take_alone(self, delivery: Delivery, received: Received) -> None:
        try:
            handle = partial(self._dispatcher.handle, delivery, received)
            outcome = await self._db.retry_while_down(handle)
        except Rejected as error:
            rejected = error
        except Exception as error:
            log.error("a command could not be handled", **error_fields(error))
            rejected = Rejected("internal_error", f"it failed with {type(error).__name__}")
        else:
            self._count(received.command.name, outcome)
            return
        rejected.ids = named_ids(received.command.as_json()) | rejected.ids
        await self._reject(delivery, rejected)

    async def _reject(self, delivery: Delivery, why: Rejected) -> None:
        """Keep a command as a dead letter, and publish `command.rejected` once for it."""
        name = delivery.command if delivery.command in COMMAND_MODELS else "unknown"
        start_of_body = delivery.body[:_BYTES_THAT_IDENTIFY_A_DELIVERY].hex()
        identity = digest([name, delivery.id or uuid.uuid4().hex, start_of_body])[:32]
        why.ids.setdefault("tenant", "default")

        async def record() -> None:
            async with self._db.transaction() as connection:
                if await dead_letters.add(connection, identity, name, delivery.body, why):
                    context = CommandContext(self._worker, connection)
                    await refusal.announce(context, name, identity, why)

        await self._db.retry_while_down(record)
        log.warning(
            "a command was rejected",
            command=name,
            code=why.code,
            tenant=why.ids["tenant"],
            run=why.ids.get("run_id"),
        )
        self._count(name, CommandOutcome.REJECTED)
        self._worker.wake_relay()

    def _count(self, command: str, outcome: CommandOutcome) -> None:
        for observer in self._worker.observers:
            observer.handled(command, outcome)


def _read(delivery: Delivery) -> Received | Rejected:
    try:
        return read_command(delivery.command, delivery.body, delivery.traceparent)
    except Rejected as rejected:
        return rejected


def _tenants_to_check(readings: Sequence[Received | Rejected]) -> Iterator[str]:
    """Yield the tenant of each command that is refused if its tenant is unknown."""
    checked = (StartCommand, ScheduleCommand, PauseCommand)
    for each in readings:
        if isinstance(each, Received) and isinstance(each.command, checked):
            yield each.command.tenant
