"""Showing a run as it happens, until it ends."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from rich.console import Console

from runkeel.client.client import Client
from runkeel.core.jsontext import Json
from runkeel.core.status import FINISHED
from runkeel.messages.events import Event, RunFinished
from runkeel.reports.story import story
from runkeel.reports.text import in_full
from runkeel.store.schema import Unreachable
from runkeel_cli import exits, terminal
from runkeel_cli.replying import Replier
from runkeel_cli.sending import expecting_a_worker
from runkeel_cli.target import Target
from runkeel_cli.terminal import err
from runkeel_cli.views import events as event_view
from runkeel_cli.views import story as story_view
from runkeel_cli.views import waits as wait_view

Send = Callable[[], Coroutine[Any, Any, object]]
Reply = Callable[[Json], Coroutine[Any, Any, object]]

_QUICKEST, _SLOWEST = 0.05, 0.5


async def follow(
    target: Target,
    client: Client,
    run_id: str,
    send: Send | None,
    *,
    timeout: float | None,
    quiet: bool,
) -> int:
    """Progress goes to standard error, and the result to standard output.

    `send` publishes the command that starts the run, and returns if a worker takes it.
    """
    try:
        async with asyncio.timeout(timeout):
            way = _by_journal if target.has_database else _by_events
            finished = as_json(await way(target, client, run_id, send, quiet))
    except TimeoutError:
        terminal.complain(f"stopped waiting; the run is not cancelled: runkeel watch {run_id}")
        return exits.TIMED_OUT
    if target.json:
        terminal.print_json(finished, one_line=True)
    elif finished["output"] is not None:
        if not quiet:
            err.print()
        terminal.print_text(in_full(finished["output"]))
    if not quiet or finished["error"]:
        story_view.totals(err, finished)
    return exits.OK if finished["status"] == "completed" else exits.FAILED


def as_json(finished: RunFinished[Any]) -> Json:
    return {"output": None, "error": None} | finished.model_dump(exclude_unset=True)


async def _by_journal(
    target: Target, client: Client, run_id: str, send: Send | None, quiet: bool
) -> RunFinished[Any]:
    if send:
        with expecting_a_worker():
            await send()
    if not quiet:
        await tail(err, target, run_id, Replier(target, client) if terminal.can_ask() else None)
    return await client.result(run_id)


async def _by_events(
    target: Target, client: Client, run_id: str, send: Send | None, quiet: bool
) -> RunFinished[Any]:
    def show(event: Event) -> None:
        hint.cancel()
        event_view.progress(event)

    with expecting_a_worker(wanted=bool(send) and not quiet) as hint:
        # The first task listens before the second sends, or a quick run could end unseen.
        result = asyncio.create_task(client.result(run_id, on_event=None if quiet else show))
        tasks: list[asyncio.Task[Any]] = [result, *([asyncio.create_task(send())] if send else [])]
        try:
            for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                task.result()
            return await result
        finally:
            for task in tasks:
                task.cancel()


async def tail(console: Console, target: Target, run_id: str, reply: Reply | None) -> Json:
    """Print a run's timeline as it grows, and give each wait to `reply`. Returns the story."""
    shown, pause = 0, _QUICKEST
    offered: set[str] = set()
    while True:
        told = await _story(target, run_id)
        pause = _QUICKEST if len(told["timeline"]) > shown else min(pause * 1.5, _SLOWEST)
        story_view.timeline(console, told, shown)
        shown = len(told["timeline"])
        waits = [w for w in told["waits"] if not w["verdict"] and w["id"] not in offered]
        if waits:
            offered.add(waits[0]["id"])
            wait_view.card(console, waits[0])
            if reply:
                await _unless_settled(reply(waits[0]), target, waits[0])
            else:
                wait_view.how_to_reply(console, waits[0])
            console.print()
        elif told["status"] in FINISHED:
            return told
        else:
            with terminal.busy(console, story_view.run_status(told)):
                await asyncio.sleep(pause)


async def _story(target: Target, run_id: str) -> Json:
    """The run outlives an outage of the database, so the wait for it does too."""
    while True:
        with suppress(Unreachable):
            async with target.read() as connection:
                if told := await story(connection, target.one_tenant, run_id):
                    return told
        await asyncio.sleep(_SLOWEST)


async def _unless_settled(
    replying: Coroutine[Any, Any, object], target: Target, wait: Json
) -> None:
    """Stop asking when somebody else has decided, or the wait has expired."""
    task = asyncio.create_task(replying)
    try:
        while not (await asyncio.wait([task], timeout=_SLOWEST))[0]:
            with suppress(Unreachable):
                if not await target.waits(wait_id=wait["id"]):
                    return
        task.result()
    finally:
        task.cancel()
        await asyncio.wait([task])
