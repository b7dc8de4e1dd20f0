"""Submitting many requests, and gathering how each one ends."""

import asyncio
import uuid
from contextlib import suppress

from runkeel.client.client import Client
from runkeel.client.listening import Events
from runkeel.core.jsontext import Json
from runkeel.errors import RunkeelError
from runkeel.store import runs
from runkeel_cli import exits, terminal
from runkeel_cli.sending import expecting_a_worker
from runkeel_cli.target import Target
from runkeel_cli.terminal import cause, count, err, out, say
from runkeel_cli.views import events as event_view
from runkeel_cli.views import story as story_view


async def send_all(target: Target, client: Client, requests: list[Json]) -> None:
    for request in requests:
        await client.send("run", request)
        print_id(target, request["tenant"], request["run_id"])


def print_id(target: Target, tenant: str, run_id: str) -> None:
    if target.json:
        terminal.print_json({"tenant": tenant, "run_id": run_id}, one_line=True)
    else:
        say(out, run_id)


async def run_all(
    target: Target, client: Client, requests: list[Json], timeout: float | None, quiet: bool
) -> int:
    """One line for each request, in the order in which they end."""
    named = {(x["tenant"], x["run_id"]): {"command_id": str(uuid.uuid4())} | x for x in requests}
    pending, statuses = dict(named), [exits.OK]

    async def arrived() -> bool:
        """An accepted run has no event until it waits or ends, but it has a row."""
        with suppress(RunkeelError):
            async with target.read() as connection:
                return await runs.find(connection, *next(iter(named))) is not None
        return False

    async def gather(events: Events, hint: asyncio.Task[None]) -> None:
        while pending:
            with terminal.busy(err, f"{len(pending):,} of {len(named):,} to go", shown=not quiet):
                event = await anext(events)
            data = event.data
            if not (request := pending.get(name := (data["tenant"], event.subject or ""))):
                continue
            hint.cancel()
            if event.name == "run.finished":
                statuses.append(exits.OK if data["status"] == "completed" else exits.FAILED)
                if "output_ref" in data and target.has_database:
                    data["output"] = (await client.result(name[1], tenant=name[0])).output
                _report(target, data)
                del pending[name]
            elif event.name == "command.rejected":
                if data.get("command_id") == request["command_id"]:
                    statuses.append(exits.REFUSED)
                    _report(target, data | {"status": "rejected"})
                    del pending[name]
            elif not quiet and event.name in event_view.WAITS:
                event_view.progress(event)

    try:
        async with client.events(tenant="*") as events:
            # In the file's order, which is the order of a session's turns.
            for request in named.values():
                await client.send("run", request)
            with expecting_a_worker(wanted=not quiet, arrived=arrived) as hint:
                await asyncio.wait_for(gather(events, hint), timeout)
    except TimeoutError:
        terminal.complain(f"stopped waiting for {count(len(pending), 'run')}; none is cancelled")
        return exits.TIMED_OUT
    if not quiet:
        say(err, f"{statuses.count(exits.OK) - 1:,} of {count(len(named), 'run')} completed.")
    return max(statuses)


def _report(target: Target, data: Json) -> None:
    if target.json:
        terminal.print_json(data, one_line=True)
    elif data["status"] == "rejected":
        why = cause(data["error"], data["tenant"])
        say(out, data["run_id"], "  ", terminal.status("rejected", why))
    else:
        story_view.totals(out, data, data["run_id"], "  ")
