"""The `credit` command: give a tenant back spend that was only estimated."""

from runkeel.core.jsontext import digest
from runkeel.core.money import dollars, nanos
from runkeel.core.times import SECOND, micros
from runkeel.engine.commands.context import CommandContext
from runkeel.engine.observer import CommandOutcome
from runkeel.messages.catalog import CreditCommand
from runkeel.messages.envelopes import EventDraft
from runkeel.messages.events import BudgetCredited
from runkeel.messages.reading import Rejected
from runkeel.store import credits

# How far the sender's clock may be ahead of the database's.
_CLOCK_SLACK = 60 * SECOND


async def handle(context: CommandContext, command: CreditCommand) -> CommandOutcome:
    context.verify_signature(command)
    connection, now = context.connection, context.worker.db.clock()
    selection = credits.Selection(
        tenant=command.tenant,
        since=micros(command.since),
        until=micros(command.until),
        model=command.model,
    )
    # Otherwise a signed command could be sent again, for calls that its signer never saw.
    if selection.until > now + _CLOCK_SLACK:
        raise Rejected("invalid_command", "until: must not be in the future")

    credit_id = digest([command.command_id, vars(selection)])[:32]
    empty = credits.Credit(
        id=credit_id, at=now, by=command.by, reason=command.reason, **vars(selection)
    )
    is_new = await credits.create(connection, empty)
    if is_new:
        await credits.fill(connection, credit_id, selection)
    credit = await credits.find(connection, credit_id)
    if is_new and command.max_usd is not None and credit.amount > nanos(command.max_usd):
        problem = f"max_usd: the calls come to ${dollars(credit.amount)}, so none was credited"
        raise Rejected("not_allowed", problem)

    credited = BudgetCredited(
        tenant=credit.tenant,
        command_id=command.command_id,
        by=credit.by,
        calls=credit.calls,
        amount_usd=dollars(credit.amount),
        reason=credit.reason,
    )
    await context.publish(EventDraft(credited, credit.at, about=credit_id))
    return CommandOutcome.ACCEPTED if is_new else CommandOutcome.DUPLICATE
