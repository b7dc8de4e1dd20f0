"""Sending one command, and saying what became of it."""

from runkeel.core.jsontext import Json
from runkeel.errors import RunkeelError
from runkeel_cli import exits, terminal
from runkeel_cli.following import expecting_a_worker
from runkeel_cli.target import Target
from runkeel_cli.terminal import count, err, out, say
from runkeel_cli.views import waits as wait_view


async def send(
    target: Target,
    command: str,
    fields: Json,
    done: str,
    wait: float | None,
    arguments_hash: str | None = None,
) -> int:
    """`wait` is in seconds. With None the command is only published."""
    async with target.client() as client:
        try:
            with expecting_a_worker():
                data = await client.send(command, fields, wait=wait, arguments_hash=arguments_hash)
        except TimeoutError:
            terminal.complain("it was sent, but no worker has answered; it may yet take effect")
            return exits.TIMED_OUT
    if target.json:
        named = {name: value for name, value in fields.items() if name.endswith("_id") and value}
        sent = {"command": command, "tenant": target.one_tenant, "confirmed": wait is not None}
        terminal.print_json(sent | named | data, one_line=True)
    elif counts := data.get("counts"):
        say(out, done, ": ", ", ".join(f"{name} {n:,}" for name, n in counts.items()), ".")
    else:
        say(out, "Sent." if wait is None else f"{done}.")
    return exits.OK


async def which_approval(
    target: Target, run_id: str, named: str | None, verb: str, yes: bool
) -> str | None:
    """The named one, or else the run's only one if it is confirmed once it has been shown."""
    if target.has_database or not named:
        await target.run(run_id)
    if named:
        return named
    waits = await target.waits(run_id=run_id, topic="approval", tenants=[target.one_tenant])
    if not waits:
        raise RunkeelError(f"the run {run_id!r} has no open approval")
    if len(waits) > 1:
        names = ", ".join(f"{wait['id']} ({wait['tool']})" for wait in waits)
        raise RunkeelError(f"the run has {count(len(waits), 'open approval')}; name one: {names}")
    if not yes and not terminal.can_ask():
        raise RunkeelError(f"name the approval, {waits[0]['id']}, or give --yes")
    wait_view.card(err, waits[0])
    return str(waits[0]["id"]) if yes or await terminal.confirm(f"{verb} it?") else None
