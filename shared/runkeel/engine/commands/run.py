"""The `run` command: create a run, unless this request has already made one."""

from runkeel.engine.commands import admission, attachments, ownership
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.context import WorkerContext
from runkeel.engine.observer import CommandOutcome
from runkeel.messages.catalog import RunCommand
from runkeel.store import runs


async def handle(context: CommandContext, command: RunCommand) -> CommandOutcome:
    if existing := await runs.find(context.connection, command.tenant, command.run_id):
        return await admission.answer_repeat(context, command, existing)
    requested = command.first_entry(traceparent=context.traceparent)
    request = requested.request
    await admission.require_servable(context, request.tenant, request.agent, request.limits)
    requested.awaits_turn = await admission.join_session(
        context, request.tenant, request.session_id
    )
    await ownership.require_session(context, command)
    requested.at = context.worker.db.clock()
    row = await admission.create_run(context, runs.new_run(requested, command.request_hash))
    if row is None:
        return await handle(context, command)  # It now finds the run that won.
    await attachments.take_uploads(
        context.connection, row, requested, private=bool(command.private)
    )
    return CommandOutcome.ACCEPTED


def needs_no_lookup(worker: WorkerContext, command: RunCommand) -> bool:
    """Return whether `handle` would accept the command without reading or locking anything.

    Intake creates many such runs in one statement, and falls back on `handle` if an id is taken.
    """
    agent = worker.agents.get(command.agent)
    if agent is None or command.session_id or worker.tenants.find(command.tenant) is None:
        return False
    if command.attachments:  # They may be uploads.
        return False
    has_cost_cap = command.limits is not None and command.limits.max_cost_usd is not None
    return agent.priced or not has_cost_cap
