"""Bringing a `complete` command to its call, at whatever stage that call is.

The command names only an idempotency key. A call leaves its address under that key in the commit
that makes it deferred or unknown, or with which its run waits between two attempts. An ordinary
call leaves none, and so pays nothing for this.
"""

import json
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.calls import Call
from runkeel.core.completions import TOPICS, may_have_started_a_job
from runkeel.core.entries import CompletionReceived, Entry, RunWaiting, WaitOpened
from runkeel.core.jsontext import digest, dumps
from runkeel.core.run import Run
from runkeel.core.waits import CompleteCommand, UnknownOutcomeWait
from runkeel.engine import late_outcomes
from runkeel.engine.run.results import MAX_GIVEN_RESULT_CHARS, shorten
from runkeel.messages.envelopes import EventDraft
from runkeel.messages.reading import Rejected, named_ids
from runkeel.messages.writing import command_rejected
from runkeel.store import completions, dead_letters, outbox, runs, signals, waits
from runkeel.store.clock import read_now
from runkeel.store.completions import Address
from runkeel.store.tombstones import RESULT_NOT_KEPT
from runkeel.store.writes import Write


def address_of(call: Call, row: int) -> Address:
    return Address(call.tenant, call.idempotency_key(), row, call.id)


def writes_for(run: Run, row: int, entry: Entry, namespace: str) -> list[Write]:
    """Return the writes that go with an entry. `run` is the state just before it."""
    if isinstance(entry, WaitOpened) and entry.topic in TOPICS:
        calls = [run.calls.open[entry.call_id]]
    elif isinstance(entry, RunWaiting):
        calls = [call for call in run.calls.open.values() if may_have_started_a_job(call)]
    else:
        return []
    return [partial(register, namespace=namespace, address=address_of(call, row)) for call in calls]


async def register(connection: AsyncConnection, namespace: str, address: Address) -> None:
    """Leave a call's address, in its owner's commit, and pass on a completion that came early."""
    early = await completions.register(connection, address)
    if early is None:
        return
    command = CompleteCommand.model_validate(json.loads(early))
    if not await signal(connection, address, command):  # This same commit ends the run.
        await settle_closed_call_or_refuse(connection, namespace, address, command)


async def signal(connection: AsyncConnection, address: Address, command: CompleteCommand) -> bool:
    """Send a completion to its run's owner. Return False if the run has ended."""
    received = CompletionReceived(call_id=address.call, fields=command.as_json())
    return await signals.send(connection, address.run, received) is not None


async def settle_closed_call(
    connection: AsyncConnection, namespace: str, address: Address, command: CompleteCommand
) -> bool:
    """Settle the unknown outcome that a call was closed with. Return whether the command was new.

    Raises `Rejected` if the outcome is known. The caller has locked the run and its session.
    """
    run = await runs.get(connection, address.run)
    wait = await waits.open_for_call(connection, address.run, address.call)
    if wait is None or wait.topic != UnknownOutcomeWait.topic:
        row = await completions.find(connection, address.tenant, address.idempotency_key)
        if row and row.content_hash == command.content_hash:
            return False
        why = (
            "was completed with other content"
            if row and row.content_hash
            else "no longer waits for it"
        )
        root = await runs.get(connection, run.root) if run.root else run
        raise Rejected("too_late", f"idempotency_key: the call {why}", {"run_id": root.run_id})

    settled = command.settlement(address.call, wait.id)
    settled.at = await read_now(connection)
    result = command.call_result
    content = RESULT_NOT_KEPT if run.erased else shorten(result.content, MAX_GIVEN_RESULT_CHARS)
    await late_outcomes.settle_after_the_end(
        connection, namespace, wait, settled, result._replace(content=content)
    )
    await completions.mark_completed(connection, address, command.content_hash)
    return True


async def settle_closed_call_or_refuse(
    connection: AsyncConnection, namespace: str, address: Address, command: CompleteCommand
) -> None:
    """Do as `settle_closed_call` does, for a command that intake has already accepted."""
    try:
        await settle_closed_call(connection, namespace, address, command)
    except Rejected as why:
        await refuse(connection, namespace, command, why)


def unknown_call() -> Rejected:
    return Rejected("unknown_call", "idempotency_key: no call of this tenant was deferred with it")


async def refuse(
    connection: AsyncConnection, namespace: str, command: CompleteCommand, why: Rejected
) -> None:
    """Make a dead letter of a completion that was accepted, and publish `command.rejected`."""
    fields, now = command.as_json(), await read_now(connection)
    why.ids = named_ids(fields) | why.ids
    identity = digest([fields, now])[:32]
    await dead_letters.add(connection, identity, command.name, dumps(fields).encode(), why)
    draft = EventDraft(
        command_rejected(command.name, why.code, why.message, why.ids), now, identity
    )
    await outbox.add(connection, outbox.stored(draft, namespace))
