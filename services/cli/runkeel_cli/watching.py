"""Showing a run as it happens, until it ends.

With a database, the run's story is polled. With only a broker, its events are shown.
"""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from rich.console import Console

from runkeel.backoff import Backoff
from runkeel.client.client import Client
from runkeel.core.jsontext import Json
from runkeel.core.status import FINISHED
from runkeel.messages.events import Event, RunFinished
from runkeel.reports.story import Story, read_story
from runkeel.reports.text import text_or_json
from runkeel.store.schema import Unreachable
from runkeel.store.summaries import WaitSummary
from runkeel_cli import exits, prompts
from runkeel_cli.context import CommandContext
from runkeel_cli.interactive import WaitPrompter
from runkeel_cli.send_command import hint_if_no_worker
from runkeel_cli.terminal import print_error, print_json, print_text, shell_ids, stderr
from runkeel_cli.text_preview import TextPreview, previewing
from runkeel_cli.views import events as event_view
from runkeel_cli.views import story as story_view
from runkeel_cli.views import waits as wait_view

# Publishes the command that starts a run, and returns once a worker has taken it.
StartRun = Callable[[], Coroutine[Any, Any, object]]
# Deals with an open wait whose card is on the screen.
WaitHandler = Callable[[WaitSummary], Coroutine[Any, Any, object]]

_SHORTEST_POLL_SECONDS = 0.05
_LONGEST_POLL_SECONDS = 0.5
_ANSWER_SECONDS = 0.5


async def watch_run(
    ctx: CommandContext,
    client: Client,
    run_id: str,
    *,
    start: StartRun | None = None,
    streams_to: str | None = None,
    timeout: float | None,
    quiet: bool,
) -> int:
    """Show a run's progress on standard error and its result on standard output.

    Returns the exit status. `streams_to` is the `reply_to` of a run whose text may be streamed.
    """
    watch = _watch_database if ctx.has_database else _watch_events
    try:
        async with (
            asyncio.timeout(timeout),
            previewing(stderr, client, run_id, None if quiet else streams_to) as preview,
        ):
            finished = await watch(ctx, client, run_id, start, quiet, preview)
    except TimeoutError:
        ids = shell_ids(ctx.tenant_or_default, run_id)
        print_error(f"stopped waiting; the run is not cancelled: runkeel watch {ids}")
        return exits.TIMED_OUT
    if ctx.json:
        print_json(result_as_json(finished), one_line=True)
    elif finished.output is not None:
        if not quiet:
            stderr.print()
        print_text(text_or_json(finished.output))
    if not quiet or finished.error:
        story_view.print_totals(stderr, finished)
    return exits.for_run(finished.status)


def result_as_json(finished: RunFinished[Any]) -> Json:
    """Return a result as `--json` prints it, in which `output` and `error` are always there."""
    return {"output": None, "error": None} | finished.model_dump(exclude_unset=True)


async def _watch_database(
    ctx: CommandContext,
    client: Client,
    run_id: str,
    start: StartRun | None,
    quiet: bool,
    preview: TextPreview,
) -> RunFinished[Any]:
    if start:
        with hint_if_no_worker():
            await start()
    if not quiet:
        on_wait = WaitPrompter(ctx, client).ask_and_send if prompts.can_ask() else None
        await print_live_timeline(stderr, ctx, run_id, on_wait, preview)
    return await client.result(run_id)


async def _watch_events(
    ctx: CommandContext,
    client: Client,
    run_id: str,
    start: StartRun | None,
    quiet: bool,
    preview: TextPreview,
) -> RunFinished[Any]:
    with hint_if_no_worker(enabled=start is not None and not quiet) as hint, preview.shown():

        def show(event: Event) -> None:
            hint.cancel()
            event_view.print_progress(event)

        # The first task listens before the second sends, or a quick run could end unseen.
        result = asyncio.create_task(client.result(run_id, on_event=None if quiet else show))
        tasks: list[asyncio.Task[Any]] = [result]
        if start:
            tasks.append(asyncio.create_task(start()))
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()  # This raises if the command was refused.
            finished = await result
            _, unanswered = await asyncio.wait(tasks, timeout=_ANSWER_SECONDS)
            for task in set(tasks) - unanswered:
                task.result()
            if start and unanswered:
                # The result names another command, which may be another request with this id.
                # Now that the run has ended, a repeat is answered by that result or is refused.
                await start()
            return finished
        finally:
            for task in tasks:
                task.cancel()


async def print_live_timeline(
    console: Console,
    ctx: CommandContext,
    run_id: str,
    on_wait: WaitHandler | None,
    preview: TextPreview,
) -> Story:
    """Print a run's timeline as it grows, and return its story once it has ended.

    Each open wait is shown once, and given to `on_wait`. With none, the command that would
    settle it is printed.
    """
    moments_shown = 0
    waits_shown: set[str] = set()
    backoff = Backoff(_SHORTEST_POLL_SECONDS, _LONGEST_POLL_SECONDS)
    while True:
        story = await _read_story_when_available(ctx, run_id)
        if len(story.timeline) > moments_shown:
            backoff.reset()
        story_view.print_timeline(console, story, start=moments_shown)
        moments_shown = len(story.timeline)
        wait = next((wait for wait in story.open_waits if wait.id not in waits_shown), None)
        if wait:
            waits_shown.add(wait.id)
            wait_view.print_card(console, wait)
            if on_wait:
                await _handle_while_open(ctx, wait, on_wait)
            else:
                wait_view.print_how_to_settle(console, wait)
            console.print()
        elif story.status in FINISHED:
            return story
        else:
            with preview.shown(story_view.run_status(story), step=story.steps + 1):
                await backoff.sleep()


async def _read_story_when_available(ctx: CommandContext, run_id: str) -> Story:
    """Wait until the story can be read. A run outlives a database's outage, so watching does."""
    while True:
        with suppress(Unreachable):
            async with ctx.snapshot() as connection:
                if story := await read_story(connection, ctx.tenant_or_default, run_id):
                    return story
        await asyncio.sleep(_LONGEST_POLL_SECONDS)


async def _handle_while_open(ctx: CommandContext, wait: WaitSummary, on_wait: WaitHandler) -> None:
    """Run `on_wait`, but stop it when somebody else has settled the wait or it has expired."""
    task = asyncio.create_task(on_wait(wait))
    try:
        while True:
            await asyncio.wait([task], timeout=_LONGEST_POLL_SECONDS)
            if task.done():
                task.result()
                return
            with suppress(Unreachable):
                if not await ctx.is_still_open(wait):
                    return
    finally:
        task.cancel()
        await asyncio.wait([task])
