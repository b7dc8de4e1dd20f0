"""The handler of a command that runkeel does not have, as it would be in `engine/commands`."""

from runkeel.core.entries import RunStopping
from runkeel.engine.observer import CommandOutcome
from runkeel.store import signals


async def handle(context, command):
    run = await context.require_run(command.tenant, command.run_id)
    await signals.send(context.connection, run.id, RunStopping(code="gave_up", message="nudged"))
    return CommandOutcome.ACCEPTED
