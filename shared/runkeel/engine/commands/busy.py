"""Refusing a run with `on_busy: reject`, whose session has an open turn.

A session is soon free again. A command that was refused must not start its run when the broker
delivers it once more, so the refusal is stored under the session's lock and is looked up each time.
"""

import uuid

from runkeel.core.jsontext import digest
from runkeel.engine.commands import refusal
from runkeel.engine.commands.context import CommandContext
from runkeel.messages.catalog import RunCommand
from runkeel.messages.reading import Rejected, named_ids
from runkeel.store import dead_letters


async def refuses(context: CommandContext, command: RunCommand, *, is_busy: bool) -> bool:
    """Refuse a command if its session is busy, or was when it first came. Return True if so."""
    connection, delivery = context.connection, context.delivery
    assert delivery is not None  # Only a caller gives `on_busy`.
    sending = command.command_id or delivery.id or uuid.uuid4().hex
    identity = digest([command.tenant, command.run_id, command.request_hash, sending])[:32]
    if not is_busy and not await dead_letters.has(connection, identity):
        return False
    why = Rejected(
        "session_busy", "session_id: the session has an open turn", named_ids(command.as_json())
    )
    await dead_letters.add(connection, identity, command.name, delivery.body, why)
    await refusal.announce(context, command.name, identity, why)
    return True
