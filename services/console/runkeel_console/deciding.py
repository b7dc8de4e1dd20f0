"""Sending a person's decision, and telling what became of it."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

from starlette.exceptions import HTTPException

from runkeel import Rejected, RunkeelError
from runkeel.backoff import Backoff
from runkeel.client.base import new_id
from runkeel.client.encoding import encode_command
from runkeel.core.jsontext import Json
from runkeel.core.waits import WAIT_TYPES, DecisionCommand
from runkeel.logs import log
from runkeel.messages.reading import read_command
from runkeel.reports.replies import settling_command
from runkeel.store import sent_decisions
from runkeel.store.schema import Unreachable
from runkeel.store.sent_decisions import Fate, SentDecision
from runkeel.store.snapshots import transaction
from runkeel.store.summaries import WaitSummary
from runkeel_console.context import SEND_SECONDS, Notice, PageContext, broker_failed, not_found
from runkeel_console.wait_kinds import ANY_WAIT

# How long a page waits for a worker. After that it shows the decision as pending.
PATIENCE_SECONDS = 3.0

_FIELDS_OF_THE_LOGIN = ("csrf", "token")


async def send(ctx: PageContext, wait: WaitSummary, reply: Json) -> Fate | Notice:
    """Record a reply and send it. Return its fate so far, or why it may not have left."""
    typed = {name: text for name, text in ctx.form.items() if name not in _FIELDS_OF_THE_LOGIN}
    name, fields = settling_command(wait, reply, by=ctx.user.name)
    command_id = fields["command_id"] = await _command_id_for(ctx, wait, typed)
    try:
        command = read_command(name, encode_command(fields)).command
    except Rejected as error:
        return Notice(422, "Nothing was sent.", error.message)
    assert isinstance(command, DecisionCommand)
    async with transaction(ctx.db) as connection:
        if not await sent_decisions.add(connection, command, typed):
            raise not_found(ANY_WAIT)
    try:
        async with asyncio.timeout(SEND_SECONDS):
            await ctx.client.send(name, fields, arguments_hash=wait.arguments_hash)
    except (RunkeelError, TimeoutError) as error:
        return broker_failed(error)
    log.info("a decision was sent", command=name, by=ctx.user.name, wait=wait.id)
    try:
        async with transaction(ctx.db) as connection:
            await sent_decisions.mark_on_broker(connection, command_id)
        return await _await_fate(ctx, wait, command_id)
    except Unreachable as error:
        raise HTTPException(503, f"Your decision was sent, but {error.trouble.value}.") from None


async def _command_id_for(ctx: PageContext, wait: WaitSummary, typed: dict[str, str]) -> str:
    """Return a new id, unless this same form was sent before and has not been answered."""
    for earlier in await _sent_on(ctx, wait):
        if earlier.sender == ctx.user.name and earlier.typed == typed and not earlier.fate.is_final:
            return earlier.command_id
    return new_id()


async def _await_fate(ctx: PageContext, wait: WaitSummary, command_id: str) -> Fate:
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    looks = Backoff(first=0.04, longest=0.4)
    while time.monotonic() < give_up_at:
        await looks.sleep()
        for sent in await _sent_on(ctx, wait):
            if sent.command_id == command_id and sent.fate.is_final:
                return sent.fate
    return Fate.PENDING


async def _sent_on(ctx: PageContext, wait: WaitSummary) -> list[SentDecision]:
    async with ctx.snapshot() as connection:
        return await sent_decisions.on_waits(connection, [wait.id])


async def mark_seen(ctx: PageContext, shown: Iterable[SentDecision]) -> None:
    """Record that the user has been told the final fate of their own among these decisions."""
    told = [
        sent.command_id
        for sent in shown
        if sent.sender == ctx.user.name and sent.fate.is_final and not sent.is_seen
    ]
    if told:
        # While there is only a standby the page is still shown, and they are told once more.
        with suppress(Unreachable):
            async with transaction(ctx.db) as connection:
                await sent_decisions.mark_seen(connection, told)


def reason_for_fate(sent: SentDecision, wait: WaitSummary) -> str:
    """Return why a decision was refused or overtaken, or nothing if it was neither."""
    if sent.fate == Fate.OVERTAKEN:
        if wait.by == sent.sender:
            return f"Another decision by {wait.by} reached a worker first."
        if wait.by:
            return f"The decision by {wait.by} reached a worker first."
        endings = {"expired": "expired", "withdrawn": "been withdrawn"}
        return f"It had {endings.get(wait.verdict or '', 'been settled')} by then."
    if sent.fate != Fate.REFUSED or sent.refusal is None:
        return ""
    reason = sent.refusal.message.removeprefix(f"{WAIT_TYPES[wait.topic].id_field}: ")
    if reason == "signature: it has expired":
        return "No worker took it before its signature expired. Send it again."
    if reason.startswith("signature: "):
        return f"{reason}. The console needs a --signing-key that the workers know as _anyone."
    return reason
