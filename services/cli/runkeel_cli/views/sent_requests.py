"""What `runkeel show --request` prints."""

import json
import sys

from runkeel.evaluation.sent_requests import SentRequests
from runkeel.store.rows import RunRow
from runkeel_cli import terminal
from runkeel_cli.context import CommandContext


async def print_request(ctx: CommandContext, row: RunRow, step: int, attempt: int | None) -> None:
    """Print the body: indented on a terminal, and elsewhere as the very bytes that were sent."""
    async with ctx.snapshot() as connection:
        requests = await SentRequests.of_run(connection, row)
        sent = await requests.read(requests.find(step, attempt))
    if ctx.json:
        terminal.print_json(json.loads(sent.body))
    elif sys.stdout.isatty():
        terminal.print_text(json.dumps(json.loads(sent.body), indent=2, ensure_ascii=False))
    else:
        sys.stdout.buffer.write(sent.body)
        sys.stdout.buffer.flush()

    call, attempts = sent.call, len(requests.calls_of(step))
    if attempts > 1:
        which = f"This is attempt {call.attempt} of {attempts} ({call.outcome})."
        terminal.print_line(terminal.stderr, f"{which} Choose another with --attempt.")
    for difference in sent.differences:
        terminal.print_line(terminal.stderr, ("Not exact: ", "yellow"), difference)
