"""`runkeel pause`, `runkeel resume` and `runkeel pauses`."""

import asyncio
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from runkeel.core.jsontext import Json, without_nulls
from runkeel.errors import RunkeelError
from runkeel_cli import exits, options
from runkeel_cli.context import CommandContext
from runkeel_cli.registration import command

if TYPE_CHECKING:
    from runkeel.core.pauses import Target

app = typer.Typer()

_Name = Annotated[
    str | None, typer.Argument(metavar="NAME", help="Its name. One version is AGENT@VERSION.")
]
_Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="For the record.")]


@command(app, signed=True)
async def pause(
    ctx: CommandContext,
    kind: Annotated[
        Literal["agent", "tool", "tenant", "everything"],
        typer.Argument(metavar="KIND", help="agent, tool, tenant or everything."),
    ],
    name: _Name = None,
    reason: _Reason = None,
    direct: Annotated[
        bool,
        typer.Option(
            "--direct",
            help="Write it straight to the database, bypassing the broker and its backlog.",
        ),
    ] = False,
    wait: options.Wait = True,
    timeout: options.Timeout = 120,
) -> int:
    """Stop new calls of an agent, a tool or a tenant on all workers, until it is resumed.

    Calls in flight end, and runs wait. Without --tenant it is paused for all tenants.
    """
    from runkeel.client.pauses import new_pause_id, target_fields
    from runkeel.core.pauses import ALL_TENANTS
    from runkeel_cli import terminal
    from runkeel_cli.send_command import send_and_report
    from runkeel_cli.views import pauses as view

    target, pause_id = _target(ctx, kind, name), new_pause_id()
    fields = {**target_fields(target), "pause_id": pause_id, "reason": reason}
    fields["by"] = ctx.sender_name
    if direct:
        status = await _pause_directly(ctx, fields, wait=wait)
    else:
        advice = "To pause at once, past any backlog and with no worker, add --direct."
        status = await send_and_report(
            ctx,
            "pause",
            fields,
            success=f"Paused {target}",
            wait=wait,
            timeout=timeout,
            advice=advice,
        )
    if not ctx.json:
        hint = view.resume_command(target.tenant, pause_id)
        terminal.print_line(terminal.stderr, (f"To end it: {hint}", "dim"))
    if target.tenant != ALL_TENANTS and ctx.has_database and not await _has_runs(ctx, target):
        warning = f"The tenant {target.tenant} has no runs. Is that its name?"
        terminal.print_line(terminal.stderr, (warning, "yellow"))
    return status


@command(app, signed=True)
async def resume(
    ctx: CommandContext,
    kind: Annotated[
        Literal["agent", "tool", "tenant", "everything", "id"],
        typer.Argument(
            metavar="KIND", help="The kind that was paused, or id to name one pause by its id."
        ),
    ],
    name: _Name = None,
    reason: _Reason = None,
    wait: options.Wait = True,
    timeout: options.Timeout = 120,
) -> int:
    """End the pauses of an agent, a tool or a tenant, and let their runs go on."""
    from runkeel.client.pauses import scope_fields
    from runkeel_cli.send_command import send_and_report

    target = _target(ctx, kind, name)
    pause_ids = [str(name)] if kind == "id" else await _ids_of_pauses(ctx, target)
    status = exits.OK
    for pause_id in pause_ids:
        fields = {**scope_fields(target.tenant), "pause_id": pause_id, "reason": reason}
        fields["by"] = ctx.sender_name
        success = f"Ended the pause {pause_id}"
        sent = send_and_report(ctx, "resume", fields, success=success, wait=wait, timeout=timeout)
        status = max(status, await sent)
    if wait and status == exits.OK and ctx.has_database and not ctx.json:
        await _mention_what_is_left(ctx, target)
    return status


@command(app)
async def pauses(
    ctx: CommandContext,
    resumed: Annotated[
        bool, typer.Option("--resumed", help="List those that have ended instead.")
    ] = False,
    limit: Annotated[
        int,
        typer.Option("--limit", "-n", min=0, help="With --resumed, the most to list. 0 means all."),
    ] = 30,
) -> None:
    """List the pauses in force, with who made each, when and why, and how many runs wait."""
    from runkeel.store import pause_listings
    from runkeel_cli import terminal
    from runkeel_cli.views import pauses as view

    async with ctx.snapshot() as connection:
        listed = await (
            pause_listings.history(connection, ctx.listed_tenants, limit or None)
            if resumed
            else pause_listings.with_waiting_runs(connection, ctx.listed_tenants)
        )
    if ctx.json:
        terminal.print_json(listed)
    elif listed:
        view.print_pauses(terminal.stdout, listed)
    else:
        nothing = "No pause has ended." if resumed else "Nothing is paused."
        terminal.print_line(terminal.stderr, nothing)


async def _pause_directly(ctx: CommandContext, fields: Json, *, wait: bool) -> int:
    """Store a pause as a worker would. Workers read it from there, and one of them confirms it."""
    from runkeel.client.encoding import encode_command
    from runkeel.core.pauses import TRUSTED_SECONDS
    from runkeel.messages.catalog import PauseCommand
    from runkeel.messages.reading import read_command
    from runkeel.store import pause_names, snapshots
    from runkeel.store import pauses as stored_pauses
    from runkeel_cli import terminal

    given = without_nulls(fields)
    asked = read_command(PauseCommand.name, encode_command(given)).command
    assert isinstance(asked, PauseCommand)
    async with snapshots.transaction(await ctx.database()) as connection:
        await pause_names.require_known(connection, asked.target)
        await stored_pauses.create(connection, asked)
    if wait:
        await asyncio.sleep(TRUSTED_SECONDS)  # No worker goes by an older list of pauses.
    if ctx.json:
        stored = {"command": asked.name, "tenant": asked.tenant, "pause_id": asked.pause_id}
        terminal.print_json(stored | {"confirmed": wait}, one_line=True)
    else:
        terminal.print_line(terminal.stdout, f"Paused {asked.target}." if wait else "Stored.")
    return exits.OK


def _target(ctx: CommandContext, kind: str, name: str | None) -> "Target":
    """Return what the words of a command name. For an id, only its tenant is known."""
    from runkeel.core.pauses import ALL_TENANTS, Target

    if kind == "everything":
        if name is not None or ctx.tenant:
            raise RunkeelError("everything takes no name or --tenant: for one, say tenant NAME")
        return Target(ALL_TENANTS)
    if not name or name == ALL_TENANTS:
        raise RunkeelError(f"name the {kind}")
    if kind != "tenant":
        return Target.named(ctx.tenant or ALL_TENANTS, kind, name)
    if ctx.tenant not in (None, name):
        raise RunkeelError(f"--tenant names {ctx.tenant!r}, which is another tenant")
    return Target(name)


async def _ids_of_pauses(ctx: CommandContext, target: "Target") -> list[str]:
    """Return the pauses of exactly this target. A wider or a narrower one is not meant."""
    from runkeel.store import pause_listings

    async with ctx.snapshot() as connection:
        in_force = await pause_listings.in_force(connection, None)
    if ids := [each.pause_id for each in in_force if each.target == target]:
        return ids
    raise RunkeelError(f"there is no pause of {target}: `runkeel pauses` lists what is paused")


async def _has_runs(ctx: CommandContext, target: "Target") -> bool:
    from runkeel.store import listings

    return bool(await ctx.list_items(listings.runs, limit=1, tenants=[target.tenant]))


async def _mention_what_is_left(ctx: CommandContext, target: "Target") -> None:
    from runkeel.core.pauses import ALL_TENANTS
    from runkeel.store import pause_listings
    from runkeel_cli import terminal

    tenants = None if target.tenant == ALL_TENANTS else [target.tenant]
    async with ctx.snapshot() as connection:
        left = await pause_listings.in_force(connection, tenants)
    if left:
        note = f"Still in force: {terminal.count(len(left), 'pause')}. See `runkeel pauses`."
        terminal.print_line(terminal.stderr, (note, "yellow"))
