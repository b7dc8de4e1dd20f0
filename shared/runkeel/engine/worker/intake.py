"""Takes commands from the broker. Each is committed, or its dead letter is, before its ack."""

import time
import uuid
from collections.abc import Sequence
from functools import partial

import structlog

from runkeel import failpoints
from runkeel.brokers.base import Delivery
from runkeel.core.jsontext import digest
from runkeel.core.status import Status
from runkeel.core.times import SECOND
from runkeel.engine.commands import Commands
from runkeel.engine.context import WorkerContext
from runkeel.engine.lease import Lease
from runkeel.engine.worker.scheduler import Scheduler
from runkeel.errors import error_location
from runkeel.messages.catalog import COMMAND_NAMES
from runkeel.messages.reading import Received, Rejected, named_ids, read_command
from runkeel.messages.writing import EventDraft, refusal
from runkeel.store import dead_letters, journal, outbox, runs
from runkeel.store.batcher import Batcher

log = structlog.get_logger()


class Intake:
    def __init__(self, worker: WorkerContext, scheduler: Scheduler, commands: Commands) -> None:
        self._worker, self._db, self._scheduler, self._commands = (
            worker,
            worker.db,
            scheduler,
            commands,
        )
        self._groups = Batcher(self._take_all)
        self.serve = self._groups.serve

    async def take(self, delivery: Delivery) -> None:
        await self._groups.join(delivery)

    async def _take_all(self, deliveries: Sequence[Delivery]) -> list[None]:
        """In order, with each stretch of ordinary `run` commands in one statement."""
        failpoints.reach("intake.before")
        stretch: dict[tuple[str, str], tuple[Delivery, Received]] = {}
        for delivery in deliveries:
            try:
                command = read_command(delivery.command, delivery.body, delivery.traceparent)
            except Rejected as rejected:
                await self._reject(delivery, rejected)
                continue
            name = (command.body["tenant"], command.body.get("run_id", ""))
            if self._commands.is_ordinary(command) and name not in stretch:
                stretch[name] = delivery, command
            else:
                await self._start(stretch)
                stretch = {}
                await self._take_one(delivery, command)
        await self._start(stretch)
        failpoints.reach("intake.after")
        return [None] * len(deliveries)

    async def _start(self, stretch: dict[tuple[str, str], tuple[Delivery, Received]]) -> None:
        if not stretch:
            return
        worker, new, requests = self._worker, [], []
        for _, command in stretch.values():
            requests.append(self._commands.requested(command))
            new.append(run := runs.new_run(requests[-1], command.request_hash))
            if self._scheduler.reserve_slot(run.tenant, run.agent):
                run.status, run.owner, run.epoch = Status.RUNNING, worker.name, 1
        good_until = time.monotonic() + worker.lease_seconds
        made: dict[tuple[str, str], int] = {}

        async def create() -> dict[tuple[str, str], int]:
            async with self._db.write() as connection:
                return await runs.create(connection, new, int(worker.lease_seconds * SECOND))

        try:
            made = await self._db.retry_while_down(create)
        finally:
            for name, run, requested in zip(stretch, new, requests, strict=True):
                if run.owner:
                    held = name in made and Lease(made[name], 1, 1, good_until, requested=requested)
                    self._scheduler.fill_slot(held or None)
                elif name in made:
                    self._scheduler.wake()
        for name, (delivery, command) in stretch.items():
            if name in made:
                self._count("run", "accepted")
            else:
                await self._take_one(delivery, command)

    async def _take_one(self, delivery: Delivery, command: Received) -> None:
        try:
            outcome = await self._db.retry_while_down(partial(self._commands.handle, command))
        except Exception as error:
            if not isinstance(rejected := error, Rejected):
                log.error("a command could not be handled", error=error_location(error))
                rejected = Rejected("internal_error", f"it failed with {type(error).__name__}")
            rejected.ids = named_ids(command.body)
            await self._reject(delivery, rejected)
        else:
            self._count(command.name, outcome)
            self._worker.wake_relay()

    async def _reject(self, delivery: Delivery, why: Rejected) -> None:
        name = delivery.command if delivery.command in COMMAND_NAMES else "unknown"
        identity = digest([name, delivery.id or uuid.uuid4().hex, delivery.body[:4096].hex()])[:32]
        why.ids.setdefault("tenant", "default")

        async def record() -> None:
            async with self._db.transaction() as connection:
                if not await dead_letters.add(connection, identity, name, delivery.body, why):
                    return
                data = dict(why.ids)
                run = await runs.find(connection, data["tenant"], data.get("run_id", ""))
                if (
                    name != "run"
                    and run
                    and (first := await journal.first_entry(connection, run.id))
                ):
                    known = ("agent", "metadata", "reply_to")
                    data |= {key: first.request[key] for key in known if key in first.request}
                data.pop("data_subject", None)  # An event cannot be erased from the broker.
                reply_to = data.pop("reply_to", None)
                data |= refusal(name, why.code, why.message)
                draft = EventDraft("command.rejected", data, self._db.clock(), identity, reply_to)
                await outbox.add(connection, outbox.stored(draft, self._worker.namespace))

        await self._db.retry_while_down(record)
        whose = {"tenant": why.ids["tenant"], "run": why.ids.get("run_id")}
        log.warning("a command was rejected", command=name, code=why.code, **whose)
        self._count(name, "rejected")
        self._worker.wake_relay()

    def _count(self, command: str, outcome: str) -> None:
        for observer in self._worker.observers:
            observer.handled(command, outcome)
