"""`runkeel schedules` and `runkeel schedule`."""

import uuid
from typing import Annotated, Literal

import typer

from runkeel.errors import RunkeelError
from runkeel_cli import options
from runkeel_cli.context import CommandContext
from runkeel_cli.registration import command

app = typer.Typer()


@command(app)
async def schedules(
    ctx: CommandContext,
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="Show this one, with its record.")
    ] = None,
    limit: Annotated[
        int,
        typer.Option(
            "--limit", "-n", min=0, help="How many entries of its record to show. 0 means all."
        ),
    ] = 30,
) -> None:
    """List schedules with their next tick, or show what was done to one and what it skipped."""
    from runkeel.core.schedules import ScheduleKey
    from runkeel.core.wire.fields import fits_id_field
    from runkeel.store import schedule_listings
    from runkeel_cli import terminal
    from runkeel_cli.views import schedules as view

    if name is None:
        async with ctx.snapshot() as connection:
            listed = await schedule_listings.summaries(connection, ctx.listed_tenants)
        if ctx.json:
            terminal.print_json(listed)
        else:
            view.print_schedules(listed)
        return

    if not fits_id_field("schedule", name):
        raise RunkeelError(f"{name[:80]!r} is not the name of a schedule")
    key = ScheduleKey(ctx.tenant_or_default, name)
    async with ctx.snapshot() as connection:
        same_name = await schedule_listings.summaries(connection, ctx.listed_tenants, name=name)
        history = await schedule_listings.history(connection, key, limit or None)
    schedule = next((each for each in same_name if each.tenant == key.tenant), None)
    if schedule is None:
        hint = f": try --tenant {same_name[0].tenant}" if same_name else ""
        raise RunkeelError(f"the tenant {key.tenant!r} has no schedule {name!r}{hint}")
    if ctx.json:
        terminal.print_json(schedule.as_json() | {"record": history})
    else:
        view.print_schedule(schedule, history)


@command(app, signed=True)
async def schedule(
    ctx: CommandContext,
    action: Annotated[
        Literal["pause", "resume", "trigger"],
        typer.Argument(metavar="ACTION", help="pause, resume or trigger."),
    ],
    name: Annotated[str, typer.Argument(metavar="NAME", help="The schedule.")],
    run_id: Annotated[
        str | None,
        typer.Option(metavar="ID", help="For a triggered run, so that a repeat starts nothing."),
    ] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="For the record.")] = None,
    wait: options.Wait = True,
    timeout: options.Timeout = 120,
) -> int:
    """Pause a schedule, resume it, or trigger a run of it now."""
    from runkeel_cli import terminal
    from runkeel_cli.send_command import send_and_report

    if action == "trigger":
        run_id = run_id or str(uuid.uuid4())
        if not (wait or ctx.json):
            terminal.print_line(terminal.stderr, (f"run {run_id}", "dim"))
    fields = {
        "schedule": name,
        "action": action,
        "run_id": run_id,
        "reason": reason,
        "by": ctx.sender_name,
    }
    success = {"pause": "Paused", "resume": "Resumed", "trigger": f"Started the run {run_id}"}[
        action
    ]
    return await send_and_report(
        ctx, "schedule", fields, success=success, wait=wait, timeout=timeout
    )
