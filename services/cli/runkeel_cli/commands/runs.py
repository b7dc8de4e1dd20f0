"""`runkeel runs`, `show`, `files` and `cancel`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from runkeel.core.status import FINISHED, OPEN
from runkeel.errors import RunkeelError
from runkeel_cli import options
from runkeel_cli.context import CommandContext
from runkeel_cli.registration import command

app = typer.Typer()

Status = StrEnum("Status", [*OPEN, *FINISHED])  # type: ignore[misc]


@command(app)
async def runs(
    ctx: CommandContext,
    status: Annotated[Status | None, typer.Option(metavar="STATUS", help=", ".join(Status))] = None,
    needs_person: Annotated[
        bool,
        typer.Option("--needs-person", help="Only those that wait for a person."),
    ] = False,
    agent: options.Agent = None,
    session_id: Annotated[str | None, typer.Option(metavar="ID", help="Only its turns.")] = None,
    since: options.Since = None,
    until: options.Until = None,
    children: Annotated[bool, typer.Option("--children", help="List child runs too.")] = False,
    limit: options.Limit = 30,
) -> None:
    """List runs, newest first."""
    from runkeel.store import listings
    from runkeel_cli import inputs, terminal
    from runkeel_cli.views import lists

    summaries = await ctx.list_items(
        listings.runs,
        limit,
        status=status.value if status else None,
        needs_person=needs_person,
        agent=agent,
        session_id=session_id,
        since=inputs.time_ago("--since", since),
        until=inputs.time_ago("--until", until),
        children=children,
    )
    if ctx.json:
        terminal.print_json(summaries)
    else:
        lists.print_runs(summaries, limit)


@command(app)
async def show(
    ctx: CommandContext,
    run_id: options.RunId,
    full: Annotated[bool, typer.Option("--full", help="Do not shorten long text.")] = False,
) -> None:
    """Tell a run's whole story, step by step, with its cost."""
    from runkeel.reports.story import read_story
    from runkeel_cli import terminal
    from runkeel_cli.views import story as story_view

    await ctx.require_run(run_id)
    async with ctx.snapshot() as connection:
        story = await read_story(connection, ctx.tenant_or_default, run_id)
    assert story is not None
    if ctx.json:
        terminal.print_json(story)
    else:
        story_view.print_story(terminal.stdout, story, full=full)


@command(app)
async def files(
    ctx: CommandContext,
    run_id: options.RunId,
    path: Annotated[str | None, typer.Argument(metavar="PATH", help="The file to print.")] = None,
) -> None:
    """List the files of a run's workspace, or print one.

    \b
    runkeel files RUN_ID report.md > report.md
    """
    from runkeel.reports.story import list_files
    from runkeel.store import files
    from runkeel_cli import terminal
    from runkeel_cli.views import story as story_view

    row = await ctx.require_run(run_id)
    async with ctx.snapshot() as connection:
        listed = await list_files(connection, row.id)
        content = None if path is None else await files.read(connection, row.id, path)
    if path is None:
        if ctx.json:
            terminal.print_json(listed)
        elif listed:
            story_view.print_files(terminal.stdout, listed)
        else:
            terminal.print_line(terminal.stderr, "The run has no files.")
    elif content is None:
        ids = terminal.shell_ids(row.tenant, run_id)
        raise RunkeelError(f"the run has no file {path!r}: see runkeel files {ids}")
    elif ctx.json:
        terminal.print_json({"path": path, "content": content.decode(errors="backslashreplace")})
    elif sys.stdout.isatty():
        terminal.print_text(content.decode(errors="backslashreplace"))
    else:
        sys.stdout.buffer.write(content)


@command(app)
async def cancel(
    ctx: CommandContext,
    run_id: options.RunId,
    reason: Annotated[str | None, typer.Option(help="For the record.")] = None,
    wait: options.Wait = True,
    timeout: options.Timeout = 90,
) -> int:
    """End a run, its children and its open approvals.

    An effect that has begun is left to finish. With --no-wait, the run need not have arrived yet.
    """
    from runkeel_cli.send_command import send_and_report

    if wait and ctx.has_database:
        await ctx.require_run(run_id, may_be_in_transit=True)
    fields = {"run_id": run_id, "reason": reason}
    return await send_and_report(
        ctx, "cancel", fields, success="Cancelled", wait=wait, timeout=timeout
    )
