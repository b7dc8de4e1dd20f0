"""The `pause` command. It stores the pause, which `engine/worker/pauses.py` then confirms."""

from dataclasses import replace

from runkeel.engine import pause_events
from runkeel.engine.commands import admission
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.observer import CommandOutcome
from runkeel.messages.catalog import PauseCommand
from runkeel.messages.reading import Rejected
from runkeel.store import agents, listings, pauses
from runkeel.store.pauses import PauseRow


async def handle(context: CommandContext, command: PauseCommand) -> CommandOutcome:
    context.verify_signature(command)
    connection, target = context.connection, command.target
    is_new = await pauses.create(
        connection,
        command.pause_id,
        target,
        by=command.by,
        reason=command.reason,
        reply_tenant=command.tenant,
        command_id=command.command_id,
    )
    if not is_new:
        earlier = await pauses.lock(connection, target.tenant, command.pause_id)
        assert earlier is not None
        return await _answer_repeat(context, command, earlier)
    await _require_known_names(context, command)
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


async def _require_known_names(context: CommandContext, command: PauseCommand) -> None:
    """Refuse a misspelt name, since its pause would be confirmed and would stop nothing.

    The errors list no other names, which a user of one tenant may not be meant to know.
    """
    connection = context.connection
    if command.agent:
        if command.agent not in await agents.priced(connection):
            raise Rejected("unknown_agent", f"agent: no worker has had an agent {command.agent!r}")
        try:
            await admission.require_version(context, command.agent, command.agent_version)
        except Rejected as unknown:
            problem = f"agent_version: no worker serves the version {command.agent_version!r}"
            raise Rejected(unknown.code, problem) from None
    if command.tool and not await pauses.is_tool_name(connection, command.tool):
        raise Rejected("unknown_tool", f"tool: no worker has had a tool {command.tool!r}")
    if not command.all_tenants and context.worker.tenants.find(command.tenant) is None:
        # The workers of another module may know it.
        its_runs = await listings.runs(connection, [command.tenant], limit=1)
        if not its_runs.items:
            raise Rejected("unknown_tenant", f"tenant: {command.tenant!r} is not known")
