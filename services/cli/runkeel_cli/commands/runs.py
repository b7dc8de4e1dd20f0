"""`runkeel runs`, `show`, `files` and `cancel`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from runkeel.core.status import FINISHED, OPEN
from runkeel.errors import RunkeelError
from runkeel_cli import options
from runkeel_cli.target import Target, command

app = typer.Typer()

Status = StrEnum("Status", [*OPEN, *FINISHED])  # type: ignore[misc]


@command(app)
async def runs(
    target: Target,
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

    found = await target.listing(
        listings.runs,
        limit,
        status=status and status.value,
        needs_person=needs_person,
        agent=agent,
        session_id=session_id,
        since=inputs.time_ago("--since", since),
        until=inputs.time_ago("--until", until),
        children=children,
    )
    if target.json:
        terminal.print_json(found)
    else:
        lists.runs(found, limit)


@command(app)
async def show(
    target: Target,
    run_id: options.RunId,
    full: Annotated[bool, typer.Option("--full", help="Do not shorten long text.")] = False,
) -> None:
    """Tell a run's whole story, step by step, with its cost."""
    from runkeel.reports.story import story
    from runkeel_cli import terminal
    from runkeel_cli.views import story as story_view

    await target.run(run_id)
    async with target.read() as connection:
        told = await story(connection, target.one_tenant, run_id)
    assert told is not None
    if target.json:
        terminal.print_json(told)
    else:
        story_view.story(terminal.out, told, full=full)


@command(app)
async def files(
    target: Target,
    run_id: options.RunId,
    path: Annotated[str | None, typer.Argument(metavar="PATH", help="The file to print.")] = None,
) -> None:
    """List the files of a run's workspace, or print one.

    \b
    runkeel files RUN_ID report.md > report.md
    """
    from runkeel.store import files
    from runkeel_cli import terminal
    from runkeel_cli.views import story as story_view

    row = await target.run(run_id)
    async with target.read() as connection:
        sizes = await files.listing(connection, row.id)
        content = None if path is None else await files.read(connection, row.id, path)
    listed = [{"path": name, "size": size} for name, size in sizes.items()]
    if path is None:
        if target.json:
            terminal.print_json(listed)
        elif listed:
            story_view.files(terminal.out, listed)
        else:
            terminal.say(terminal.err, "The run has no files.")
    elif content is None:
        raise RunkeelError(f"the run has no file {path!r}: see runkeel files {run_id}")
    elif target.json:
        terminal.print_json({"path": path, "content": content.decode(errors="backslashreplace")})
    elif sys.stdout.isatty():
        terminal.print_text(content.decode(errors="backslashreplace"))
    else:
        sys.stdout.buffer.write(content)


@command(app)
async def cancel(
    target: Target,
    run_id: options.RunId,
    reason: Annotated[str | None, typer.Option(help="For the record.")] = None,
    wait: options.Wait = True,
    timeout: options.Timeout = 90,
) -> int:
    """End a run, its children and its open approvals.

    An effect that has begun is left to finish. With --no-wait, the run need not have arrived yet.
    """
    from runkeel_cli import sending

    if wait and target.has_database:
        await target.run(run_id, just_sent=True)
    fields = {"run_id": run_id, "reason": reason}
    return await sending.send(target, "cancel", fields, "Cancelled", timeout if wait else None)
