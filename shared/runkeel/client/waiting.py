"""Waiting for what a command leads to, by its events and, if there is one, by the database."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from runkeel.client.link import Link
from runkeel.client.listening import Events
from runkeel.core.jsontext import Json
from runkeel.core.status import FINISHED
from runkeel.core.verdicts import TARGETS, decision_digest
from runkeel.messages.events import Event
from runkeel.messages.reading import Rejected
from runkeel.store import runs, waits
from runkeel.store.outcomes import finished_event
from runkeel.store.schema import Unreachable

T = TypeVar("T")
OnEvent = Callable[[Event], Any]

# The database is asked for what an event cannot tell: one that came too early, or was missed.
_FIRST_LOOK_SECONDS, _LOOK_SECONDS = 0.25, 2


async def result(
    link: Link, events: Events, body: Json, on_event: OnEvent | None, request_hash: str | None
) -> Json:
    """The `data` of the run's `run.finished`."""
    seen: set[str] = set()

    async def judge(event: Event) -> Json | None:
        _raise_if_rejected(event, body)
        if on_event and event.id not in seen:
            seen.add(event.id)
            if inspect.isawaitable(called := on_event(event)):
                await called
        if event.name != "run.finished":
            return None
        if "output_ref" in event.data or "omitted" in event.data:
            return await stored_result(link, body) or event.data
        return event.data

    async def look() -> Json | None:
        # A finished run under this id may be another request's: only its rejection would tell.
        return await stored_result(link, body, request_hash)

    return await _first(link, events, judge, look)


async def stored_result(link: Link, body: Json, request_hash: str | None = None) -> Json | None:
    async with link.read("a result that is too large for the broker") as connection:
        row = await runs.find(connection, body["tenant"], body["run_id"])
        if (
            row is None
            or row.status not in FINISHED
            or request_hash not in (None, row.request_hash)
        ):
            return None
        return (await finished_event(connection, row)).data


async def effect(link: Link, events: Events, command: str, body: Json, request_hash: str) -> Json:
    """Returns once the command has taken effect, with the `data` of the event that said so."""

    async def judge(event: Event) -> Json | None:
        _raise_if_rejected(event, body)
        answered = event.data.get("command_id") == body["command_id"]
        cancelled = command == "cancel" and event.data.get("status") == "cancelled"
        return event.data if answered or cancelled else None

    async def look() -> Json | None:
        async with link.read(command) as connection:
            if command in TARGETS:
                wait = await waits.find(connection, body["tenant"], body[TARGETS[command][0]])
                settled = json.loads(wait.settled or "{}") if wait else {}
                return {} if settled.get("digest") == decision_digest(body) else None
            run_id = body.get("new_run_id") or body.get("run_id", "")
            if command == "erase" or not (
                run := await runs.find(connection, body["tenant"], run_id)
            ):
                return None
        done = (
            run.status == "cancelled" if command == "cancel" else run.request_hash == request_hash
        )
        return {} if done else None

    return await _first(link, events, judge, look)


def _raise_if_rejected(event: Event, body: Json) -> None:
    ours = "command_id" in body and event.data.get("command_id") == body["command_id"]
    if ours and event.name == "command.rejected":
        raise Rejected(event.data["error"]["code"], event.data["error"]["message"])


async def _first(
    link: Link,
    events: Events,
    judge: Callable[[Event], Awaitable[T | None]],
    look: Callable[[], Awaitable[T | None]],
) -> T:
    pause = _FIRST_LOOK_SECONDS
    while True:
        found = None
        try:
            async with asyncio.timeout(pause if link.db else None):
                event = await anext(events)
        except TimeoutError:
            pause = min(pause * 2, _LOOK_SECONDS)
            with suppress(Unreachable):
                found = await look()
        else:
            found = await judge(event)
        if found is not None:
            return found
