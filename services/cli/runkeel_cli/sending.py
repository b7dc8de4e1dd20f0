"""Sending one command, and saying what became of it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from runkeel.core.jsontext import Json
from runkeel_cli import exits, terminal
from runkeel_cli.target import Target
from runkeel_cli.terminal import err, out, say

HINT_SECONDS = 5.0


@contextmanager
def expecting_a_worker(
    *, wanted: bool = True, arrived: Callable[[], Awaitable[bool]] | None = None
) -> Iterator[asyncio.Task[None]]:
    """Gives a hint if the block lasts long, unless its task is cancelled or `arrived` says so."""

    async def hint() -> None:
        await asyncio.sleep(HINT_SECONDS)
        if wanted and not (arrived and await arrived()):
            advice = "What was sent is kept. If no worker is running: runkeel worker MODULE"
            say(err, (f"No worker has answered yet. {advice}", "yellow"))

    task = asyncio.create_task(hint())
    try:
        yield task
    finally:
        task.cancel()


async def send(
    target: Target,
    command: str,
    fields: Json,
    done: str,
    wait: float | None,
    arguments_hash: str | None = None,
) -> int:
    """`wait` is in seconds. With None the command is only published."""
    async with target.client() as client:
        try:
            with expecting_a_worker():
                data = await client.send(command, fields, wait=wait, arguments_hash=arguments_hash)
        except TimeoutError:
            terminal.complain("it was sent, but no worker has answered; it may yet take effect")
            return exits.TIMED_OUT
    if target.json:
        named = {name: value for name, value in fields.items() if name.endswith("_id") and value}
        sent = {"command": command, "tenant": target.one_tenant, "confirmed": wait is not None}
        terminal.print_json(sent | named | data, one_line=True)
    elif counts := data.get("counts"):
        say(out, done, ": ", ", ".join(f"{name} {n:,}" for name, n in counts.items()), ".")
    else:
        say(out, "Sent." if wait is None else f"{done}.")
    return exits.OK
