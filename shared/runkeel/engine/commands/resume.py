"""The `resume` command. It ends a pause, whose runs `engine/worker/pauses.py` then wakes."""

from runkeel.core.pauses import Target
from runkeel.engine import pause_events
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.observer import CommandOutcome
from runkeel.messages.catalog import ResumeCommand
from runkeel.messages.reading import Rejected
from runkeel.store import pauses


async def handle(context: CommandContext, command: ResumeCommand) -> CommandOutcome:
    context.verify_signature(command)
    connection = context.connection
    pause = await pauses.lock(connection, command.paused_tenant, command.pause_id)
    if pause is None:
        scope = Target(command.paused_tenant)
        problem = f"pause_id: there is no pause {command.pause_id!r} for {scope}"
        raise Rejected("unknown_pause", problem)
    # Whoever paused may still be waiting for an answer, and the events have to come in order.
    if just_confirmed := await pauses.confirm(connection, pause.id):
        await context.publish(pause_events.confirmed(just_confirmed))
    just_ended = await pauses.resume(connection, pause.id, by=command.by, reason=command.reason)
    await context.publish(pause_events.ended(just_ended or pause, command))
    context.after_commit.append(context.worker.pauses.note_change)
    return CommandOutcome.ACCEPTED if just_ended else CommandOutcome.DUPLICATE
