"""`runkeel runs`, `show`, `files` and `cancel`."""

import sys
from typing import Annotated

import typer

from runkeel.errors import RunkeelError
from runkeel_cli import options
from runkeel_cli.bulk.flags import BulkFlags, OptionalRunId, check_choice
from runkeel_cli.context import CommandContext
from runkeel_cli.registration import command
from runkeel_cli.run_filters import RunFilters

app = typer.Typer()


@command(app)
async def runs(
    ctx: CommandContext,
    filters: RunFilters,
    limit: options.Limit = 30,
) -> None:
    """List runs, newest first."""
    from runkeel.store import listings
    from runkeel_cli import batch_watching, terminal
    from runkeel_cli.views import lists

    summaries = await ctx.list_items(listings.runs, limit, **filters.for_listing())
    if ctx.json:
        terminal.print_json(summaries)
    else:
        lists.print_runs(summaries, limit)
    await batch_watching.print_standing(ctx, filters.batch)


@command(app)
async def show(
    ctx: CommandContext,
    run_id: options.RunId,
    full: Annotated[bool, typer.Option("--full", help="Do not shorten long text.")] = False,
    request: Annotated[
        int | None,
        typer.Option(metavar="STEP", help="Print the JSON body that the model was sent in a step."),
    ] = None,
    attempt: Annotated[
        int | None,
        typer.Option(metavar="N", help="With --request: which of the step's calls. Else the last."),
    ] = None,
) -> None:
    """Tell a run's whole story, step by step, with its cost.

    \b
    runkeel show RUN_ID --request 2 > request.json
    """
    from runkeel.reports.story import read_story
    from runkeel_cli import terminal
    from runkeel_cli.views import story as story_view

    if attempt is not None and request is None:
        raise RunkeelError("--attempt needs --request STEP")
    row = await ctx.require_run(run_id)
    if request is not None:
        from runkeel_cli.views.sent_requests import print_request

        await print_request(ctx, row, request, attempt)
        return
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
    filters: RunFilters,
    bulk: BulkFlags,
    run_id: OptionalRunId = None,
    reason: Annotated[str | None, typer.Option(help="For the record.")] = None,
    wait: options.Wait = True,
    timeout: options.Timeout = 90,
) -> int:
    """End a run, its children and its open approvals.

    An effect that has begun is left to finish. With --no-wait, the run need not have arrived yet.
    With filters in place of RUN_ID, it shows the open runs that match, and asks.

    \b
    runkeel cancel --agent importer --status queued
    runkeel cancel --batch nightly-2030-01-31
    """
    from runkeel_cli import batch_watching
    from runkeel_cli.bulk.operations import Cancel
    from runkeel_cli.bulk.sending import send_to_all
    from runkeel_cli.send_command import send_and_report

    check_choice(run_id, filters, bulk)
    if run_id is None:
        operation = Cancel(ctx.listed_tenants, filters.for_listing(), {"reason": reason})
        exit_status = await send_to_all(ctx, operation, bulk, wait=wait, timeout=timeout)
        await batch_watching.print_standing(ctx, filters.batch)
        return exit_status
    if wait and ctx.has_database:
        await ctx.require_run(run_id, may_be_in_transit=True)
    fields = {"run_id": run_id, "reason": reason}
    return await send_and_report(
        ctx, "cancel", fields, success="Cancelled", wait=wait, timeout=timeout
    )
