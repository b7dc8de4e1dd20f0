"""`runkeel usage`, `sessions`, `dead-letters` and `erase`."""

import time
from typing import Annotated

import typer

from runkeel.errors import RunkeelError
from runkeel_cli import exits, options
from runkeel_cli.target import Target, command

app = typer.Typer()


@command(app)
async def usage(
    target: Target,
    group_by: Annotated[
        str,
        typer.Option(metavar="NAMES", help="Any of day, hour, tenant, agent, model, with commas."),
    ] = "day,tenant,agent,model",
    since: options.Since = "30d",
    until: options.Until = None,
    budgets: Annotated[
        bool, typer.Option("--budgets", help="Only the budgets, which CSV otherwise leaves out.")
    ] = False,
    csv: options.Csv = False,
) -> None:
    """Report tokens and cost, and what is left of each budget."""
    from runkeel.store import usage
    from runkeel_cli import inputs, spreadsheet, terminal
    from runkeel_cli.views import lists

    by = list(dict.fromkeys(group_by.replace(",", " ").split()))
    start, end = inputs.time_ago("--since", since), inputs.time_ago("--until", until)
    async with target.read() as connection:
        left = await usage.budgets(connection, target.tenants, time.time_ns() // 1000)
        rows = await usage.spent(connection, target.tenants, by=by, since=start, until=end)
        [total] = await usage.spent(connection, target.tenants, by=[], since=start, until=end)
    if target.json:
        terminal.print_json(left if budgets else {"usage": rows, "total": total, "budgets": left})
    elif csv and budgets:
        spreadsheet.print_csv(left, ["tenant", *lists.BUDGET_FIGURES], lists.BUDGET_FIGURES)
    elif csv:
        spreadsheet.print_csv(rows, [*by, *total], ["day", "hour", *total])
    elif budgets:
        lists.budgets(left)
    else:
        lists.usage(by, rows, total)
        if left:
            terminal.out.print()
            lists.budgets(left)


@command(app)
async def sessions(
    target: Target,
    session_id: Annotated[
        str | None, typer.Argument(metavar="SESSION_ID", help="Show its state and its turns.")
    ] = None,
    limit: options.Limit = 30,
) -> None:
    """List sessions, or show one's state and turns."""
    from runkeel.reports.story import session
    from runkeel.store import listings
    from runkeel_cli import terminal
    from runkeel_cli.views import lists

    if session_id is None:
        found = await target.listing(listings.sessions, limit)
        return terminal.print_json(found) if target.json else lists.sessions(found, limit)
    async with target.read() as connection:
        told = await session(connection, target.one_tenant, session_id, limit or None)
    if told is None:
        raise RunkeelError(f"the tenant {target.one_tenant!r} has no session {session_id!r}")
    return terminal.print_json(told) if target.json else lists.session(told)


@command(app, name="dead-letters")
async def dead_letters(target: Target, limit: options.Limit = 30) -> None:
    """List the commands that were refused, and why."""
    from runkeel.store import listings
    from runkeel_cli import terminal
    from runkeel_cli.views import lists

    found = await target.listing(listings.dead_letters, limit)
    return terminal.print_json(found) if target.json else lists.dead_letters(found, limit)


@command(app, signed=True)
async def erase(
    target: Target,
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
    from runkeel_cli import sending, terminal

    fields = {"run_id": run_id, "session_id": session_id, "data_subject": data_subject}
    named = [f"{name} {value!r}" for name, value in fields.items() if value is not None]
    if len(named) != 1:
        raise RunkeelError("give exactly one of --run-id, --session-id and --data-subject")
    if not yes and not terminal.can_ask():
        raise RunkeelError("erasing cannot be undone: give --yes")
    question = f"Erase everything with {named[0]}, of the tenant {target.one_tenant!r}, for good?"
    if not yes and not await terminal.confirm(question):
        return exits.FAILED
    fields["by"] = target.person
    return await sending.send(target, "erase", fields, "Erased", timeout if wait else None)
