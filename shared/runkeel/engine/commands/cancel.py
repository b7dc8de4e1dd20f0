"""The `cancel` command: signal a run and its children to stop."""

from runkeel.core.entries import RunStopping
from runkeel.core.status import FINISHED, Status
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.observer import CommandOutcome
from runkeel.messages.catalog import CancelCommand
from runkeel.messages.reading import Rejected
from runkeel.store import runs, signals


async def handle(context: CommandContext, command: CancelCommand) -> CommandOutcome:
    connection = context.connection
    stop = RunStopping(
        code="cancelled",
        message="the run was cancelled" if command.reason is None else command.reason,
        command_id=command.command_id,
    )
    run = await runs.lock_by_name(connection, command.tenant, command.run_id)
    if run is None:
        # The cancel may have overtaken its run, so it is kept for a while.
        if await runs.expect(connection, command.tenant, command.run_id, stop):
            return CommandOutcome.ACCEPTED
        return await handle(context, command)  # The run has arrived just now.
    if run.cancelled or run.status in (Status.EXPECTED, Status.CANCELLED):
        return CommandOutcome.DUPLICATE
    if run.status in FINISHED:
        raise Rejected("too_late", f"run_id: the run has already {run.status}")

    context.interrupt_after_commit(await signals.cancel(connection, run.id, stop))
    return CommandOutcome.ACCEPTED
