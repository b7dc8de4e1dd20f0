"""The `complete` command: give a deferred call its result, or keep that until the call asks."""

from runkeel.core.jsontext import dumps
from runkeel.core.waits import CompleteCommand
from runkeel.engine import late_outcomes
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.completions import settle_closed_call, signal, unknown_call
from runkeel.engine.observer import CommandOutcome
from runkeel.messages.reading import Rejected
from runkeel.store import completions


async def handle(context: CommandContext, command: CompleteCommand) -> CommandOutcome:
    context.verify_signature(command)
    connection, tenant, key = context.connection, command.tenant, command.idempotency_key
    row = await completions.find(connection, tenant, key)
    if row is None:
        return await _keep_early(context, command)
    if row.content_hash == command.content_hash:
        return CommandOutcome.DUPLICATE
    address = row.address
    if address is None:
        raise Rejected("too_late", "idempotency_key: a completion with other content came first")

    await late_outcomes.lock_run(connection, tenant, address.run)
    if row.content_hash is None and await signal(connection, address, command):
        return CommandOutcome.ACCEPTED
    is_new = await settle_closed_call(connection, context.worker.namespace, address, command)
    return CommandOutcome.ACCEPTED if is_new else CommandOutcome.DUPLICATE


async def _keep_early(context: CommandContext, command: CompleteCommand) -> CommandOutcome:
    """Keep a completion whose call has not asked for it yet, or raise `Rejected` if none can.

    The row is inserted first, because no call can then leave its address until this commits.
    """
    connection, tenant, key = context.connection, command.tenant, command.idempotency_key
    text = dumps(command.as_json())
    if not await completions.keep_early(connection, tenant, key, text, command.content_hash):
        return await handle(context, command)  # The call, or another completion, has just come.
    if not await completions.may_be_claimed(connection, tenant):
        raise unknown_call()
    return CommandOutcome.ACCEPTED
