"""Sending one command, and saying what became of it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from runkeel.core.jsontext import Json
from runkeel_cli import exits
from runkeel_cli.context import CommandContext
from runkeel_cli.terminal import count, money, print_error, print_json, print_line, stderr, stdout

HINT_SECONDS = 5.0
_START_A_WORKER = "If no worker is running: runkeel worker MODULE"


@contextmanager
def hint_if_no_worker(
    *,
    enabled: bool = True,
    has_arrived: Callable[[], Awaitable[bool]] | None = None,
    advice: str = _START_A_WORKER,
) -> Iterator[asyncio.Task[None]]:
    """Suggest starting a worker if the block lasts long.

    There is no hint if the task that this yields is cancelled first, or if `has_arrived` finds
    that a worker did take the command.
    """

    async def hint_later() -> None:
        await asyncio.sleep(HINT_SECONDS)
        if not enabled or (has_arrived and await has_arrived()):
            return
        print_line(
            stderr, (f"No worker has answered yet. What was sent is kept. {advice}", "yellow")
        )

    task = asyncio.create_task(hint_later())
    try:
        yield task
    finally:
        task.cancel()


def what_is_still_needed(answer: Json) -> str | None:
    """Return a sentence for a yes that was taken and does not yet let its call run."""
    if missing := answer.get("missing"):
        return f"Your yes is counted. The call needs {missing} more."
    if next_id := answer.get("next_approval_id"):
        return f"Your edit is taken, and voids any earlier yes. The call now waits as {next_id}."
    return None


async def send_and_report(
    ctx: CommandContext,
    command: str,
    fields: Json,
    *,
    success: str,
    wait: bool,
    timeout: float | None,
    arguments_hash: str | None = None,
    advice: str = _START_A_WORKER,
) -> int:
    """Send a command, print what became of it, and return the exit status.

    `success` is the word for a command that has taken effect, such as "Approved". Without `wait`
    the command is only published. `advice` is given if no worker answers soon.
    """
    seconds = timeout if wait else None
    async with ctx.client() as client:
        try:
            with hint_if_no_worker(advice=advice):
                event_data = await client.send(
                    command, fields, wait=seconds, arguments_hash=arguments_hash
                )
        except TimeoutError:
            print_error("it was sent, but no worker has answered; it may yet take effect")
            return exits.TIMED_OUT
    confirmed = seconds is not None
    if ctx.json:
        tenant = fields.get("tenant") or ctx.tenant_or_default
        sent = {"command": command, "tenant": tenant, "confirmed": confirmed}
        ids = {name: value for name, value in fields.items() if name.endswith("_id") and value}
        print_json(sent | ids | event_data, one_line=True)
    elif note := what_is_still_needed(event_data):
        print_line(stdout, note)
    elif counts := event_data.get("counts"):  # Only an erasure has them.
        listed = ", ".join(f"{name} {number:,}" for name, number in counts.items())
        print_line(stdout, f"{success}: {listed}.")
    elif "amount_usd" in event_data:  # Only a credit has it.
        calls = count(event_data["calls"], "call")
        print_line(stdout, f"{success} {money(event_data['amount_usd'])} for {calls}.")
    else:
        print_line(stdout, f"{success}." if confirmed else "Sent.")
    return exits.OK
