"""`runkeel what-if` and `compare`."""

import asyncio
import math
import uuid
from typing import Annotated

import typer

from runkeel.core.jsontext import without_nulls
from runkeel.errors import RunkeelError
from runkeel_cli import exits, options
from runkeel_cli.context import CommandContext
from runkeel_cli.registration import command

app = typer.Typer()

Full = Annotated[bool, typer.Option("--full", help="Do not shorten long text.")]


@command(app, name="what-if", signed=True)
async def what_if(
    ctx: CommandContext,
    run_id: options.RunId,
    step: Annotated[
        int, typer.Option(min=1, metavar="STEP", help="The first step to take again.")
    ] = 1,
    agent_version: Annotated[
        str | None, typer.Option(metavar="VERSION", help="In place of today's default version.")
    ] = None,
    new_run_id: Annotated[str | None, typer.Option(metavar="ID", help="The what-if's id.")] = None,
    max_steps: options.MaxSteps = None,
    max_cost_usd: options.MaxCostUsd = None,
    full: Full = False,
    wait: options.Wait = True,
    timeout: options.Timeout = None,
) -> int:
    """Continue a stored run from a step as a dry run, and show the two side by side.

    A worker runs it, under the code that is deployed. Reads and model calls are real, and the
    tenant pays for the latter. No other tool is run, and nobody is asked anything.

    \b
    runkeel what-if order-17 --step 3
    runkeel what-if order-17 --agent-version v2
    """
    from runkeel_cli import batches, terminal
    from runkeel_cli.send_command import hint_if_no_worker

    if wait or ctx.has_database:  # The comparison will need the database.
        await ctx.require_run(run_id)
        await _mention_pauses(ctx)
    new_run_id = new_run_id or str(uuid.uuid4())
    given = {"max_steps": max_steps, "max_cost_usd": max_cost_usd}
    limits = without_nulls(given)
    try:
        async with ctx.client() as client, asyncio.timeout(timeout):
            with hint_if_no_worker():
                await client.what_if(
                    run_id,
                    new_run_id,
                    step=step,
                    agent_version=agent_version,
                    limits=limits or None,
                    by=ctx.sender_name,
                    wait=math.inf if wait else None,
                )
            if not wait:
                batches.print_run_id(ctx, ctx.tenant_or_default, new_run_id)
                return exits.OK
            with terminal.spinner(terminal.stderr, f"what-if {new_run_id}"):
                finished = await client.result(new_run_id)
    except TimeoutError:
        ids = terminal.shell_ids(ctx.tenant_or_default, new_run_id)
        terminal.print_error(f"stopped waiting; the what-if goes on: runkeel compare {ids}")
        return exits.TIMED_OUT
    await _print_comparison(ctx, new_run_id, full=full)
    return exits.for_run(finished.status)


@command(app)
async def compare(
    ctx: CommandContext,
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID", help="A what-if.")],
    full: Full = False,
) -> None:
    """Show a what-if beside the run that it went on from."""
    from runkeel_cli.terminal import shell_ids

    row = await ctx.require_run(run_id)
    if row.what_if_of is None:
        advice = f"make one with runkeel what-if {shell_ids(row.tenant, run_id)}"
        raise RunkeelError(f"the run {run_id!r} is not a what-if: {advice}")
    await _print_comparison(ctx, run_id, full=full)


async def _mention_pauses(ctx: CommandContext) -> None:
    """A what-if is often wanted just after a pause, and would wait for it without a word."""
    from runkeel.store import pause_listings
    from runkeel_cli import terminal

    async with ctx.snapshot() as connection:
        in_force = await pause_listings.in_force(connection, [ctx.tenant_or_default])
    for pause in in_force:
        note = f"Paused: {pause.target}. A what-if waits for a pause like any run."
        terminal.print_line(terminal.stderr, (note, "yellow"))


async def _print_comparison(ctx: CommandContext, run_id: str, *, full: bool) -> None:
    from runkeel.reports.comparison import read_comparison
    from runkeel.reports.story import read_story
    from runkeel_cli import terminal
    from runkeel_cli.views.comparison import print_comparison

    async with ctx.snapshot() as connection:
        story = await read_story(connection, ctx.tenant_or_default, run_id)
        assert story is not None
        comparison = await read_comparison(connection, story)
    if ctx.json:
        terminal.print_json(comparison)
    else:
        print_comparison(terminal.stdout, comparison, full=full)
