"""`runkeel usage`, `sessions`, `dead-letters` and `erase`."""

import time
from functools import partial
from typing import Annotated

import typer

from runkeel.errors import RunkeelError
from runkeel_cli import exits, options
from runkeel_cli.context import CommandContext
from runkeel_cli.registration import command

app = typer.Typer()


def _all_time_for_a_batch(parsed: typer.Context, since: str | None) -> str | None:
    """Drop the default of `--since` if there is a `--batch`, whose sum would be cut short."""
    source = parsed.get_parameter_source("since")
    is_default = source is not None and source.name == "DEFAULT"
    return None if is_default and parsed.params.get("batch") else since


@command(app)
async def usage(
    ctx: CommandContext,
    group_by: Annotated[
        str,
        typer.Option(
            metavar="NAMES",
            help="Any of day, hour, tenant, agent, agent_version, model, with commas.",
        ),
    ] = "day,tenant,agent,model",
    since: Annotated[
        str | None,
        typer.Option(
            metavar="WHEN",
            help="From this date or time in UTC, or a span ago. With --batch, from its start.",
            callback=_all_time_for_a_batch,
        ),
    ] = "30d",
    until: options.Until = None,
    batch: Annotated[str | None, typer.Option(metavar="ID", help="Only this batch's.")] = None,
    budgets: Annotated[
        bool, typer.Option("--budgets", help="Only the budgets, which CSV otherwise leaves out.")
    ] = False,
    versions: Annotated[
        bool, typer.Option("--versions", help="Only the comparison of agents' versions.")
    ] = False,
    csv: options.Csv = False,
) -> None:
    """Report tokens and cost, how versions compare, and what is left of each budget."""
    from runkeel.store import batches, credits, usage, version_figures
    from runkeel_cli import inputs, terminal
    from runkeel_cli.views import batches as batch_view
    from runkeel_cli.views import usage as usage_view
    from runkeel_cli.views import versions as version_view

    if budgets and versions:
        raise RunkeelError("give only one of --budgets and --versions")
    dimensions = list(dict.fromkeys(group_by.replace(",", " ").split()))
    start = inputs.time_ago("--since", since)
    end = inputs.time_ago("--until", until)
    tenants = ctx.listed_tenants
    async with ctx.snapshot() as connection:
        balances = await usage.budgets(connection, tenants, now=time.time_ns() // 1000)
        spent = partial(usage.spent, connection, tenants, since=start, until=end, batch=batch)
        groups = await spent(by=dimensions)
        [total] = await spent(by=[])
        failed = await usage.failed_tool_calls(
            connection, tenants, since=start, until=end, batch=batch
        )
        compared = await version_figures.compare(
            connection, tenants, since=start, until=end, batch=batch
        )
        # A credit is a tenant's. What it gave back of a batch's cost is in the total.
        given = [] if batch else await credits.given(connection, tenants, since=start, until=end)
        standing = await batches.totals(connection, tenants, batch) if batch else None
    if ctx.json and (budgets or versions):
        terminal.print_json(balances if budgets else compared)
    elif ctx.json:
        terminal.print_json(
            {"usage": groups, "total": total, "budgets": balances, "credits": given}
            | {"failed_tool_calls": failed, "batch": standing, "versions": compared}
        )
    elif csv and budgets:
        usage_view.print_budgets_csv(balances)
    elif csv and versions:
        version_view.print_versions_csv(compared)
    elif csv:
        usage_view.print_spending_csv(dimensions, groups)
    elif budgets:
        usage_view.print_budgets(balances)
    elif versions:
        version_view.print_versions(compared)
    else:
        usage_view.print_spending(dimensions, groups, total)
        usage_view.print_failed_tool_calls(failed)
        if standing:
            batch_view.print_totals(terminal.stdout, standing)
        if compared:
            terminal.stdout.print()
            version_view.print_versions(compared)
        if balances:
            terminal.stdout.print()
            usage_view.print_budgets(balances)
        if given:
            terminal.stdout.print()
            usage_view.print_credits(given)


@command(app)
async def sessions(
    ctx: CommandContext,
    session_id: Annotated[
        str | None, typer.Argument(metavar="SESSION_ID", help="Show its state and its turns.")
    ] = None,
    limit: options.Limit = 30,
) -> None:
    """List sessions, or show one's state and turns."""
    if session_id is None:
        await _list_sessions(ctx, limit)
    else:
        await _show_session(ctx, session_id, limit)


async def _list_sessions(ctx: CommandContext, limit: int) -> None:
    from runkeel.store import listings
    from runkeel_cli import terminal
    from runkeel_cli.views import lists

    summaries = await ctx.list_items(listings.sessions, limit)
    if ctx.json:
        terminal.print_json(summaries)
    else:
        lists.print_sessions(summaries, limit)


async def _show_session(ctx: CommandContext, session_id: str, limit: int) -> None:
    from runkeel.reports.story import read_session_story
    from runkeel_cli import terminal
    from runkeel_cli.views import lists

    tenant = ctx.tenant_or_default
    async with ctx.snapshot() as connection:
        session = await read_session_story(connection, tenant, session_id, limit or None)
    if session is None:
        raise RunkeelError(f"the tenant {tenant!r} has no session {session_id!r}")
    if ctx.json:
        terminal.print_json(session)
    else:
        lists.print_session(session)


@command(app, name="dead-letters")
async def dead_letters(ctx: CommandContext, limit: options.Limit = 30) -> None:
    """List the commands that were refused, and why."""
    from runkeel.store.dead_letters import newest_first
    from runkeel_cli import terminal
    from runkeel_cli.views import lists

    letters = await ctx.list_items(newest_first, limit)
    if ctx.json:
        terminal.print_json(letters)
    else:
        lists.print_dead_letters(letters, limit)


@command(app, signed=True)
async def erase(
    ctx: CommandContext,
    run_id: Annotated[str | None, typer.Option(metavar="ID", help="One run.")] = None,
    session_id: Annotated[str | None, typer.Option(metavar="ID", help="A session.")] = None,
    data_subject: Annotated[
        str | None, typer.Option(metavar="ID", help="Every run made for this person.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    wait: options.Wait = True,
    timeout: options.Timeout = 120,
) -> int:
    """Remove the content of a run, a session or a person's runs, for good.

    Open runs are stopped first. Ids, statuses and totals are kept.
    """
    from runkeel_cli import prompts
    from runkeel_cli.send_command import send_and_report

    fields = {"run_id": run_id, "session_id": session_id, "data_subject": data_subject}
    named = [f"{name} {value!r}" for name, value in fields.items() if value is not None]
    if len(named) != 1:
        raise RunkeelError("give exactly one of --run-id, --session-id and --data-subject")
    if not yes:
        if not prompts.can_ask():
            raise RunkeelError("erasing cannot be undone: give --yes")
        tenant = ctx.tenant_or_default
        question = f"Erase everything with {named[0]}, of the tenant {tenant!r}, for good?"
        if not await prompts.confirm(question):
            return exits.FAILED
    fields["by"] = ctx.sender_name
    return await send_and_report(ctx, "erase", fields, success="Erased", wait=wait, timeout=timeout)
