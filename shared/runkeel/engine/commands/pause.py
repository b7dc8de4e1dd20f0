"""The `pause` command. It stores the pause, which `engine/worker/pauses.py` then confirms."""

from dataclasses import replace

from runkeel.engine import pause_events
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.observer import CommandOutcome
from runkeel.messages.catalog import PauseCommand
from runkeel.messages.reading import Rejected
from runkeel.store import listings, pause_names, pauses
from runkeel.store.pauses import PauseRow


async def handle(context: CommandContext, command: PauseCommand) -> CommandOutcome:
    context.verify_signature(command)
    connection, target = context.connection, command.target
    if not await pauses.create(connection, command):
        earlier = await pauses.lock(connection, target.tenant, command.pause_id)
        assert earlier is not None
        return await _answer_repeat(context, command, earlier)
    await pause_names.require_known(connection, target)
    if not command.all_tenants:
        await _require_known_tenant(context, command.tenant)
    context.after_commit.append(context.worker.pauses.note_change)
    return CommandOutcome.ACCEPTED


async def _answer_repeat(
    context: CommandContext, command: PauseCommand, earlier: PauseRow
) -> CommandOutcome:
    """A repeat changes nothing, and is never told that a pause holds which has been resumed."""
    if earlier.target != command.target:
        problem = f"pause_id: {command.pause_id!r} was already used for {earlier.target}"
        raise Rejected("not_allowed", problem)
    is_redelivered = command.command_id is not None and command.command_id == earlier.command_id
    if is_redelivered:
        return CommandOutcome.DUPLICATE
    if earlier.resumed_at is not None:
        problem = f"pause_id: {command.pause_id!r} has been resumed; give a new id to pause again"
        raise Rejected("not_allowed", problem)
    if earlier.confirmed_at is not None:  # Otherwise its one confirmation is still to come.
        repeated = replace(earlier, reply_tenant=command.tenant, command_id=command.command_id)
        await context.publish(pause_events.confirmed(repeated))
    return CommandOutcome.DUPLICATE


async def _require_known_tenant(context: CommandContext, tenant: str) -> None:
    if context.worker.tenants.find(tenant) is None:
        # The workers of another module may know it.
        its_runs = await listings.runs(context.connection, [tenant], limit=1)
        if not its_runs.items:
            raise Rejected("unknown_tenant", f"tenant: {tenant!r} is not known")
