"""Telling a command's sender that it was refused."""

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import Json, without_nulls
from runkeel.engine.commands.context import CommandContext
from runkeel.messages.catalog import RunCommand
from runkeel.messages.envelopes import EventDraft
from runkeel.messages.reading import NO_TENANT, Rejected
from runkeel.messages.writing import command_rejected
from runkeel.store import journal, runs, sent_decisions


async def announce(context: CommandContext, command: str, identity: str, why: Rejected) -> None:
    """Publish `command.rejected`. `identity` is the dead letter's, and fixes the event's id."""
    ids = dict(why.ids)
    if command != RunCommand.name:
        ids |= await _ids_of_run(context.connection, ids["tenant"], ids.get("run_id", ""))
        if command_id := ids.get("command_id"):
            refusal = sent_decisions.Refusal(why.code, why.message)
            await sent_decisions.mark_refused(context.connection, command_id, refusal)
    if ids["tenant"] == NO_TENANT:  # No tenant's erasure would reach this event.
        ids.pop("metadata", None)
    ids.pop("data_subject", None)  # An event cannot be erased from the broker.
    reply_to = ids.pop("reply_to", None)
    data = command_rejected(command, why.code, why.message, ids)
    now = context.worker.db.clock()
    await context.publish(EventDraft(data, now, about=identity, reply_to=reply_to))


async def _ids_of_run(connection: AsyncConnection, tenant: str, run_id: str) -> Json:
    """Return what every event of a run echoes, so that a rejection reaches the run's caller."""
    run = await runs.find(connection, tenant, run_id)
    requested = await journal.first_entry(connection, run.id) if run else None
    if requested is None:
        return {}
    request = requested.request
    ids = {"agent": request.agent, "metadata": request.metadata, "reply_to": request.reply_to}
    return without_nulls(ids)
