"""Submitting many requests, and reporting how each one ends."""

import asyncio
import uuid
from typing import NamedTuple, cast

from runkeel.client.client import Client
from runkeel.client.listening import Events
from runkeel.client.own_events import OwnEvents
from runkeel.core.jsontext import Json
from runkeel.errors import RunkeelError
from runkeel.messages.catalog import RunCommand
from runkeel.messages.events import CommandRejected, Event, RunFinished
from runkeel.messages.reading import validate
from runkeel.store import runs
from runkeel_cli import exits
from runkeel_cli.context import CommandContext
from runkeel_cli.send_command import hint_if_no_worker
from runkeel_cli.terminal import (
    count,
    describe_error,
    print_error,
    print_json,
    print_line,
    spinner,
    status_label,
    stderr,
    stdout,
)
from runkeel_cli.views import events as event_view
from runkeel_cli.views import story as story_view
from runkeel_cli.wait_kinds import KINDS_BY_OPENED_EVENT


class RunName(NamedTuple):
    """What tells one run from every other."""

    tenant: str
    run_id: str


async def submit_without_waiting(ctx: CommandContext, client: Client, requests: list[Json]) -> None:
    """Send each request, and print its run's id."""
    for request in requests:
        await client.send("run", request)
        print_run_id(ctx, request["tenant"], request["run_id"])


def print_run_id(ctx: CommandContext, tenant: str, run_id: str) -> None:
    if ctx.json:
        print_json({"tenant": tenant, "run_id": run_id}, one_line=True)
    else:
        print_line(stdout, run_id)


class Batch:
    """Several requests that are sent together, with a line printed for each as it ends."""

    def __init__(
        self, ctx: CommandContext, client: Client, requests: list[Json], *, quiet: bool
    ) -> None:
        self._ctx = ctx
        self._client = client
        self._quiet = quiet
        # A refusal is matched with its request by the command's id, so each request needs one.
        self._requests = {
            RunName(request["tenant"], request["run_id"]): {
                "command_id": str(uuid.uuid4()),
                **request,
            }
            for request in requests
        }
        self._own_events = {
            name: OwnEvents(cast(RunCommand, validate("run", request)))
            for name, request in self._requests.items()
        }
        self._exit_statuses: dict[RunName, int] = {}

    @property
    def _pending(self) -> int:
        return len(self._requests) - len(self._exit_statuses)

    async def run(self, timeout: float | None) -> int:
        """Send the requests, wait for all of them to end, and return the worst exit status."""
        try:
            async with self._client.events(tenant="*") as events:
                # They are sent in the file's order, which is the order of a session's turns.
                for request in self._requests.values():
                    await self._client.send("run", request)
                with hint_if_no_worker(
                    enabled=not self._quiet, has_arrived=self._first_has_arrived
                ) as hint:
                    await asyncio.wait_for(self._report_until_all_end(events, hint), timeout)
        except TimeoutError:
            print_error(f"stopped waiting for {count(self._pending, 'run')}; none is cancelled")
            return exits.TIMED_OUT
        statuses = list(self._exit_statuses.values())
        if not self._quiet:
            total = count(len(statuses), "run")
            print_line(stderr, f"{statuses.count(exits.OK):,} of {total} completed.")
        return max(statuses)

    async def _first_has_arrived(self) -> bool:
        """Look for the first run's row, since a run has no event until it waits or ends."""
        first = next(iter(self._requests))
        try:
            async with self._ctx.snapshot() as connection:
                return await runs.find(connection, first.tenant, first.run_id) is not None
        except RunkeelError:
            return False

    async def _report_until_all_end(self, events: Events, hint: asyncio.Task[None]) -> None:
        while self._pending:
            progress = f"{self._pending:,} of {len(self._requests):,} to go"
            with spinner(stderr, progress, shown=not self._quiet):
                event = await anext(events)
            name = RunName(event.data["tenant"], event.subject or "")
            if name not in self._requests or name in self._exit_statuses:
                continue
            if not self._own_events[name].accept(event):
                continue
            hint.cancel()
            if event.name == "run.finished":
                await self._report_result(name, event)
            elif event.name == "command.rejected":
                self._report_refusal(name, event)
            elif event.name in KINDS_BY_OPENED_EVENT and not self._quiet:
                event_view.print_progress(event)

    async def _report_result(self, name: RunName, event: Event) -> None:
        data = event.data
        if "output_ref" in data and self._ctx.has_database:  # It was too large for the broker.
            stored = await self._client.result(name.run_id, tenant=name.tenant)
            data = data | {"output": stored.output}
        finished: RunFinished = RunFinished.model_validate(data)
        if self._ctx.json:
            print_json(data, one_line=True)
        else:
            story_view.print_totals(stdout, finished, name.run_id, "  ")
        self._exit_statuses[name] = exits.for_run(finished.status)

    def _report_refusal(self, name: RunName, event: Event) -> None:
        refusal = CommandRejected.model_validate(event.data)
        if refusal.command_id != self._requests[name]["command_id"]:
            return  # It is of somebody else's command about the same run.
        if self._ctx.json:
            print_json(event.data | {"status": "rejected"}, one_line=True)
        else:
            reason = describe_error(refusal.error, name.tenant)
            print_line(stdout, name.run_id, "  ", status_label("rejected", reason))
        self._exit_statuses[name] = exits.REFUSED
