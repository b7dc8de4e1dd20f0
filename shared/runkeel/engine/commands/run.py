"""The `run` command: create a run, unless this request has already made one."""

from runkeel.engine.commands import admission, attachments, busy, ownership
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.context import WorkerContext
from runkeel.engine.observer import CommandOutcome
from runkeel.messages.catalog import RunCommand
from runkeel.store import runs, turn_order
from runkeel.store.sessions import Session


async def handle(context: CommandContext, command: RunCommand) -> CommandOutcome:
    if existing := await runs.find(context.connection, command.tenant, command.run_id):
        return await admission.answer_repeat(context, command, existing)
    requested = command.first_entry(traceparent=context.traceparent)
    request = requested.request
    await admission.require_servable(context, request.tenant, request.agent, request.limits)
    await admission.require_version(context, request.agent, command.agent_version)
    is_busy = await admission.join_session(context, request.tenant, request.session_id)
    await ownership.require_session(context, command)
    requested.at = context.worker.db.clock()
    session = Session(request.tenant, request.session_id) if request.session_id else None
    requested.joins_later = session is not None and (request.not_before or 0) > requested.at
    requested.awaits_turn = is_busy or requested.joins_later
    on_busy = command.on_busy if session and not requested.joins_later else None

    if on_busy == "reject":
        # The open turn may be this very run, which another worker created while we waited.
        if existing := await runs.find(context.connection, command.tenant, command.run_id):
            return await admission.answer_repeat(context, command, existing)
        if await busy.refuses(context, command, is_busy=is_busy):
            return CommandOutcome.BUSY
    new = runs.new_run(requested, command.request_hash)
    row = await admission.create_run(context, new, joins_later=requested.joins_later)
    if row is None:
        return await handle(context, command)  # It now finds the run that won.
    await attachments.take_uploads(
        context.connection, row, requested, private=bool(command.private)
    )
    if session and is_busy and on_busy == "interrupt":
        stopped = await turn_order.interrupt(context.connection, session, requested)
        context.interrupt_after_commit(stopped)
    return CommandOutcome.ACCEPTED


def needs_no_lookup(worker: WorkerContext, command: RunCommand) -> bool:
    """Return whether `handle` would accept the command without reading or locking anything.

    Intake creates many such runs in one statement, and falls back on `handle` if an id is taken.
    """
    agent = worker.agents.find(command.agent, command.agent_version)
    if agent is None or command.session_id or worker.tenants.find(command.tenant) is None:
        return False
    if command.attachments:  # They may be uploads.
        return False
    has_cost_cap = command.limits is not None and command.limits.max_cost_usd is not None
    return not has_cost_cap or worker.agents.are_priced(command.agent)
