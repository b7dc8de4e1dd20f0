"""The `schedule` command: pause a schedule, resume it, or start a run of it now."""

import uuid
from dataclasses import replace

from runkeel.core.jsontext import digest
from runkeel.core.schedules import ScheduleDefinition, ScheduleKey
from runkeel.core.times import timestamp
from runkeel.engine.commands import run
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.observer import CommandOutcome
from runkeel.messages.catalog import RunCommand, ScheduleCommand
from runkeel.messages.envelopes import EventDraft
from runkeel.messages.events import ScheduleChanged
from runkeel.messages.reading import Rejected, validate
from runkeel.store import runs, schedules
from runkeel.store.clock import read_now
from runkeel.store.schedules import Change, Record, ScheduleRow

_CHANGES: dict[str, Change] = {"pause": "paused", "resume": "resumed", "trigger": "triggered"}


async def handle(context: CommandContext, command: ScheduleCommand) -> CommandOutcome:
    connection = context.connection
    key = ScheduleKey(command.tenant, command.schedule)
    row = await schedules.lock(connection, key)
    # A `pause` that is delivered again must not undo the `resume` that came after it.
    sending = command.run_id or command.command_id or uuid.uuid4().hex
    identity = digest([*key, command.action, sending])[:32]
    if earlier := await schedules.find_record(connection, identity):
        await _announce(context, command, earlier)
        return CommandOutcome.DUPLICATE
    if row is None or row.is_removed:
        raise Rejected("unknown_schedule", f"schedule: there is no schedule {key.name!r}")

    now = await read_now(connection)
    if command.run_id:
        row = await _trigger(context, row, command.run_id, now)
    elif command.action == "pause":
        row = replace(row, paused=True, next_at=None)
    elif row.paused:
        since = max(now, row.last_tick or now)
        next_at = row.read_definition().timing.first_after(since)
        row = replace(row, paused=False, next_at=next_at, last_outcome=None)
    await schedules.save(connection, row)
    entry = Record(
        tenant=key.tenant,
        name=key.name,
        kind=_CHANGES[command.action],
        at=now,
        identity=identity,
        by=command.by,
        reason=command.reason,
        run_id=command.run_id,
    )
    await schedules.record(connection, entry)
    await _announce(context, command, entry)
    return CommandOutcome.ACCEPTED


async def start_run(
    context: CommandContext, definition: ScheduleDefinition, run_id: str, now: int
) -> None:
    """Start a run of a schedule just as a `run` command would, or raise `Rejected`."""
    fields = {
        **definition.run_fields,
        "tenant": definition.tenant,
        "agent": definition.agent,
        "run_id": definition.name,  # A tick's own id is one that no caller is allowed to give.
        "deadline": None if definition.deadline is None else timestamp(now + definition.deadline),
    }
    command = validate(RunCommand.name, fields).model_copy(update={"run_id": run_id})
    assert isinstance(command, RunCommand)
    await run.handle(context, command)


async def _trigger(context: CommandContext, row: ScheduleRow, run_id: str, now: int) -> ScheduleRow:
    definition = row.read_definition()
    if await runs.find(context.connection, row.tenant, run_id):
        problem = f"run_id: {run_id!r} was already used for a different request"
        raise Rejected("run_id_conflict", problem)
    if definition.overlap == "skip" and (last := await schedules.open_run(context.connection, row)):
        problem = f"schedule: its last run, {last.run_id!r}, is still open; cancel it or let it end"
        raise Rejected("not_allowed", problem)
    await start_run(context, definition, run_id, now)
    return replace(row, last_run_id=run_id)


async def _announce(context: CommandContext, command: ScheduleCommand, entry: Record) -> None:
    changed = ScheduleChanged(
        tenant=entry.tenant,
        run_id=entry.run_id,
        command_id=command.command_id,
        schedule=entry.name,
        action=command.action,
        by=entry.by,
        reason=entry.reason,
    )
    await context.publish(EventDraft(changed, entry.at, about=entry.identity or ""))
