"""The `retry` command: continue a failed run under a new id, from a copy of its journal."""

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import RunRequested, RunRetried
from runkeel.engine.commands import admission
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.observer import CommandOutcome
from runkeel.messages.catalog import RetryCommand
from runkeel.messages.reading import Rejected
from runkeel.store import journal, left_inputs, retries, runs, sessions, waits
from runkeel.store.rows import RunRow
from runkeel.store.sessions import Session


async def handle(context: CommandContext, command: RetryCommand) -> CommandOutcome:
    connection, tenant = context.connection, command.tenant
    if existing := await runs.find(connection, tenant, command.new_run_id):
        return await admission.answer_repeat(context, command, existing)
    failed = await context.require_run(tenant, command.run_id)
    awaits_turn = await admission.join_session(context, tenant, failed.session_id)
    failed = await runs.lock(connection, failed.id) or failed
    if failed.retried_as == command.new_run_id:
        return CommandOutcome.DUPLICATE  # Another worker took the same command first.
    requested = await _require_retriable(connection, failed)
    await admission.require_servable(context, tenant, failed.agent, command.limit_overrides)

    assert failed.finished_at is not None
    resolved = await waits.resolved(connection, failed.id)
    retried = RunRetried(
        at=max(context.worker.db.clock(), failed.finished_at + 1),
        run_id=command.new_run_id,
        limits=command.limit_overrides,
        resolved={each.wait_id: each.verdict for each in resolved} or None,
        results={each.wait_id: each.result for each in resolved if each.result} or None,
        awaits_turn=awaits_turn,
        by=command.by,
        command_id=command.command_id,
    )
    new = runs.new_run(requested, command.request_hash)
    new.run_id = retried.run_id
    new.created_at = retried.at
    new.deadline = None
    new.version = max(failed.version, retried.version)
    row = await admission.create_run(context, new)
    if row is None:
        return await handle(context, command)  # It now finds the run that won.
    await runs.continue_as(connection, failed, row, retried)
    if failed.session_id:
        await left_inputs.drop(connection, failed.id)  # The retry has that input now.
        await sessions.announce_late_effects(connection, Session(tenant, failed.session_id), row)
    return CommandOutcome.ACCEPTED


async def _require_retriable(connection: AsyncConnection, run: RunRow) -> RunRequested:
    """Return the run's first entry, or raise `Rejected` with why the run cannot be retried."""
    if refusal := await retries.refusal(connection, run):
        raise Rejected(refusal.code, f"run_id: {refusal.reason}")
    requested = await journal.first_entry(connection, run.id)
    if requested is None:
        raise Rejected("too_late", "run_id: the run's content was erased")
    return requested
