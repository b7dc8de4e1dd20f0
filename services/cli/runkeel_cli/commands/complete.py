"""`runkeel complete`."""

from typing import Annotated

import typer

from runkeel.errors import RunkeelError
from runkeel_cli import options
from runkeel_cli.context import CommandContext
from runkeel_cli.registration import command

app = typer.Typer()


@command(app, signed=True)
async def complete(
    ctx: CommandContext,
    idempotency_key: Annotated[
        str,
        typer.Argument(
            metavar="IDEMPOTENCY_KEY", help="The call's key, which `runkeel show` prints."
        ),
    ],
    result: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What the model is told.")
    ] = None,
    error: Annotated[
        str | None, typer.Option(metavar="TEXT", help="In place of --result, if nothing happened.")
    ] = None,
    wait: options.Wait = True,
    timeout: options.Timeout = 30,
) -> int:
    """Give a deferred call its result."""
    from runkeel_cli.send_command import send_and_report

    if (result is None) == (error is None):
        raise RunkeelError("give either --result or --error")
    fields = {
        "idempotency_key": idempotency_key,
        "result": result,
        "error": error,
        "by": ctx.sender_name,
    }
    return await send_and_report(
        ctx, "complete", fields, success="Completed", wait=wait, timeout=timeout
    )
