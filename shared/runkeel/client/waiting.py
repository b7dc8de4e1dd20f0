"""Waiting for what a command leads to, by its events and, if there is one, by the database."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.backoff import Backoff
from runkeel.client.connections import Connections
from runkeel.client.listening import Events
from runkeel.client.own_events import OwnEvents
from runkeel.core.jsontext import Json
from runkeel.core.status import FINISHED, Status
from runkeel.core.waits import CompleteCommand, DecisionCommand
from runkeel.core.wire.commands import Command
from runkeel.messages.catalog import (
    CancelCommand,
    PauseCommand,
    ResumeCommand,
    RunCommand,
    StartCommand,
)
from runkeel.messages.events import Event, PauseConfirmed
from runkeel.messages.reading import Rejected
from runkeel.store import completions, pauses, runs, waits
from runkeel.store.outcomes import finished_event
from runkeel.store.schema import Unreachable

OnEvent = Callable[[Event], Any]

_FIRST_LOOK_SECONDS = 0.3


async def result(
    connections: Connections,
    events: Events,
    tenant: str,
    run_id: str,
    on_event: OnEvent | None,
    command: RunCommand | None = None,
) -> Json:
    """Return the `data` of a run's `run.finished`. `command` is the request, if we sent it."""
    seen: set[str] = set()
    own_events = OwnEvents(command) if command else None

    async def from_event(event: Event) -> Json | None:
        if command:
            raise_if_rejected(event, command)
        if own_events and not own_events.accept(event):
            return None
        if on_event and event.id not in seen:
            seen.add(event.id)
            returned = on_event(event)
            if inspect.isawaitable(returned):
                await returned
        if event.name != "run.finished":
            return None
        if "output_ref" in event.data or "omitted" in event.data:
            return await stored_result(connections, tenant, run_id) or event.data
        return event.data

    async def from_database() -> Json | None:
        # A finished run under this id may be another request's: only its rejection would tell.
        return await stored_result(
            connections, tenant, run_id, command.request_hash if command else None
        )

    return await _first_answer(connections, events, from_event, from_database)


async def stored_result(
    connections: Connections, tenant: str, run_id: str, request_hash: str | None = None
) -> Json | None:
    """Return a run's result from the database, if it has ended and is of this request."""
    async with connections.read("a result that is too large for the broker") as connection:
        row = await runs.find(connection, tenant, run_id)
        if row is None or row.status not in FINISHED:
            return None
        if request_hash is not None and request_hash != row.request_hash:
            return None
        return (await finished_event(connection, row)).data_as_json()


async def effect(connections: Connections, events: Events, command: Command) -> Json:
    """Return once a command has taken effect, with the `data` of the event that said so, if any."""

    async def from_event(event: Event) -> Json | None:
        raise_if_rejected(event, command)
        answers_it = event.data.get("command_id") == command.command_id
        # An earlier `cancel` may be the one that the run's last event names.
        cancelled = isinstance(command, CancelCommand) and event.data.get("status") == "cancelled"
        return event.data if answers_it or cancelled or _confirms(event, command) else None

    async def from_database() -> Json | None:
        async with connections.read(command.name) as connection:
            if isinstance(command, DecisionCommand):
                return await _effect_of_decision(connection, command)
            return {} if await _has_taken_effect(connection, command) else None

    # No event says that a run has been stored, so for that the database is asked soon.
    first_look = 0.01 if isinstance(command, StartCommand) else _FIRST_LOOK_SECONDS
    return await _first_answer(connections, events, from_event, from_database, first_look)


def _confirms(event: Event, command: Command) -> bool:
    """Return whether an event confirms a command's pause. It may answer an earlier sending."""
    if not isinstance(command, PauseCommand) or event.name != PauseConfirmed.event_name:
        return False
    named = event.data["pause_id"], event.data["all_tenants"]
    return named == (command.pause_id, bool(command.all_tenants))


async def _effect_of_decision(connection: AsyncConnection, command: DecisionCommand) -> Json | None:
    """Return None until the database shows a decision, and then what is still to come after it."""
    wait = await waits.find(connection, command.tenant, command.decision.wait_id)
    if wait is None:
        return None
    settled = wait.settlement
    if settled and command.repeats(settled):
        return {"next_approval_id": settled.replaced_by} if settled.replaced_by else {}
    if not command.repeats_a_vote(wait.votes, settled):
        return None
    return {} if settled and settled.yeses else {"missing": wait.votes[-1].missing}


async def _has_taken_effect(connection: AsyncConnection, command: Command) -> bool:
    """Return whether the database shows a command's effect. For some, only an event can tell."""
    match command:
        case CompleteCommand():
            row = await completions.find(connection, command.tenant, command.idempotency_key)
            return row is not None and not row.early and row.content_hash == command.content_hash
        case StartCommand():
            run = await runs.find(connection, command.tenant, command.answered_under)
            return run is not None and run.request_hash == command.request_hash
        case PauseCommand():
            pause = await pauses.find(connection, command.paused_tenant, command.pause_id)
            if pause is None or pause.target != command.target:
                return False
            return pause.confirmed_at is not None and pause.resumed_at is None
        case ResumeCommand():
            pause = await pauses.find(connection, command.paused_tenant, command.pause_id)
            return pause is not None and pause.resumed_at is not None
        case CancelCommand():
            run = await runs.find(connection, command.tenant, command.run_id)
            return run is not None and run.status == Status.CANCELLED
    return False


def raise_if_rejected(event: Event, command: Command) -> None:
    if event.name == "command.rejected" and event.data.get("command_id") == command.command_id:
        raise Rejected(event.data["error"]["code"], event.data["error"]["message"])


async def _first_answer(
    connections: Connections,
    events: Events,
    from_event: Callable[[Event], Awaitable[Json | None]],
    from_database: Callable[[], Awaitable[Json | None]],
    first_look: float = _FIRST_LOOK_SECONDS,
) -> Json:
    """Return the first answer from either source.

    The database is asked whenever no event has come for a while, because the event that is awaited
    may have come too early, or been missed.
    """
    looks = Backoff(first=first_look, longest=2)
    pause = looks.next_pause()
    while True:
        answer = None
        try:
            async with asyncio.timeout(pause if connections.db else None):
                event = await anext(events)
        except TimeoutError:
            pause = looks.next_pause()
            with suppress(Unreachable):
                answer = await from_database()
        else:
            answer = await from_event(event)
        if answer is not None:
            return answer
