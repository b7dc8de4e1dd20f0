"""`runkeel credit`."""

import time
from decimal import Decimal
from typing import Annotated

import typer

from runkeel.errors import RunkeelError
from runkeel_cli import exits, options
from runkeel_cli.context import CommandContext
from runkeel_cli.registration import command

app = typer.Typer()


@command(app, signed=True)
async def credit(
    ctx: CommandContext,
    since: Annotated[
        str, typer.Option(metavar="WHEN", help="From this date or time in UTC, or a span ago: 2h.")
    ],
    until: options.Until = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Only this model's.")] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="For the record.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the amount, and credit nothing.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    wait: options.Wait = True,
    timeout: options.Timeout = 120,
) -> int:
    """Give a tenant back spend that was only estimated, such as calls lost in an outage.

    It shows the amount first. No call is credited twice.
    """
    from runkeel.core.times import timestamp
    from runkeel.store import credits
    from runkeel_cli import inputs, prompts, terminal
    from runkeel_cli.send_command import send_and_report
    from runkeel_cli.views import usage as usage_view

    tenant, now = ctx.tenant_or_default, time.time_ns() // 1000
    start, end = inputs.time_ago("--since", since), inputs.time_ago("--until", until)
    assert start is not None
    end = now if end is None else min(end, now)
    if start >= end:
        raise RunkeelError("--since must be in the past, and before --until")
    selection = credits.Selection(tenant=tenant, since=start, until=end, model=model)
    async with ctx.snapshot() as connection:
        estimates = await credits.creditable(connection, selection)
    calls = sum(each.calls for each in estimates)
    amount_usd = f"{sum((Decimal(each.amount_usd) for each in estimates), Decimal(0)):f}"

    is_only_shown = dry_run or not estimates
    if not ctx.json:
        usage_view.print_estimates(tenant, estimates)
    elif is_only_shown:
        shown = {"tenant": tenant, "calls": calls, "amount_usd": amount_usd, "models": estimates}
        terminal.print_json(shown)
    if is_only_shown:
        return exits.OK

    what = f"{terminal.money(amount_usd)} for {terminal.count(calls, 'call')}"
    if not yes:
        if not prompts.can_ask():
            raise RunkeelError(f"a credit cannot be undone: give --yes to credit {what}")
        if not await prompts.confirm(f"Credit the tenant {tenant!r} {what}?"):
            return exits.FAILED
    fields = {
        "since": timestamp(start),
        "until": timestamp(end),
        "model": model,
        "max_usd": amount_usd,  # So that no more is credited than was shown.
        "reason": reason,
        "by": ctx.sender_name,
    }
    return await send_and_report(
        ctx, "credit", fields, success="Credited", wait=wait, timeout=timeout
    )
