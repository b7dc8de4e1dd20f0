"""Submitting many requests, and reporting how each one ends."""

import asyncio
import uuid
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import NamedTuple, cast

from runkeel.backoff import Backoff
from runkeel.client.client import Client
from runkeel.client.listening import Events
from runkeel.client.own_events import OwnEvents
from runkeel.core.jsontext import Json
from runkeel.errors import RunkeelError
from runkeel.messages.catalog import RunCommand
from runkeel.messages.events import CommandRejected, Event, RunFinished
from runkeel.messages.reading import validate
from runkeel.store import runs
from runkeel.store.outcomes import finished_event
from runkeel_cli import exits
from runkeel_cli.bulk.targets import CHUNK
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
from runkeel_cli.views import batches as view
from runkeel_cli.views import events as event_view
from runkeel_cli.views import story as story_view
from runkeel_cli.wait_kinds import KINDS_BY_OPENED_EVENT

# When no event has come for a while, the database is asked whether one was missed.
FIRST_LOOK_SECONDS = 4.0
_LONGEST_BETWEEN_LOOKS_SECONDS = 60.0


class RunName(NamedTuple):
    """What tells one run from every other."""

    tenant: str
    run_id: str


async def submit_without_waiting(ctx: CommandContext, client: Client, requests: list[Json]) -> None:
    """Send each request, and print its run's id."""
    for sent, request in enumerate(requests):
        with spinner(stderr, view.progress_bar(sent, len(requests), "sending")):
            await client.send("run", request)
        print_run_id(ctx, request["tenant"], request["run_id"])


def print_run_id(ctx: CommandContext, tenant: str, run_id: str) -> None:
    if ctx.json:
        print_json({"tenant": tenant, "run_id": run_id}, one_line=True)
    else:
        print_line(stdout, run_id)


class Submission:
    """Several requests that are sent together, with a bar and a line for each as it ends."""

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
        commands = {
            name: cast(RunCommand, validate("run", request))
            for name, request in self._requests.items()
        }
        self._own_events = {name: OwnEvents(command) for name, command in commands.items()}
        self._hashes = {name: command.request_hash for name, command in commands.items()}
        self._exit_statuses: dict[RunName, int] = {}
        self._not_completed = 0
        self._completed_with_failed_tool_calls = 0

    @property
    def _pending(self) -> int:
        return len(self._requests) - len(self._exit_statuses)

    async def run(self, timeout: float | None) -> int:
        """Send the requests, wait for all of them to end, and return the worst exit status."""
        try:
            async with self._client.events(tenant="*") as events:
                # They are sent in the file's order, which is the order of a session's turns.
                for sent, request in enumerate(self._requests.values()):
                    with self._bar(sent, "sending"):
                        await self._client.send("run", request)
                with hint_if_no_worker(
                    enabled=not self._quiet, has_arrived=self._first_has_arrived
                ) as hint:
                    await asyncio.wait_for(self._report_until_all_end(events, hint), timeout)
        except TimeoutError:
            print_error(f"stopped waiting for {count(self._pending, 'run')}; none is cancelled")
            self._say_how_to_go_on("To go on following: runkeel watch")
            return exits.TIMED_OUT
        if not self._quiet:
            self._print_summary()
        return max(self._exit_statuses.values())

    def _bar(self, done: int, *details: str) -> AbstractContextManager[None]:
        if self._quiet or not stderr.is_terminal:
            return nullcontext()
        return spinner(stderr, view.progress_bar(done, len(self._requests), *details))

    def _print_summary(self) -> None:
        statuses = list(self._exit_statuses.values())
        total = count(len(statuses), "run")
        print_line(stderr, f"{statuses.count(exits.OK):,} of {total} completed.")
        if troubled := self._completed_with_failed_tool_calls:
            warning = f"{count(troubled, 'run')} completed although a tool call failed."
            print_line(stderr, (warning, "yellow"))
            self._say_how_to_go_on("To list them: runkeel runs --failed-tool-calls")
        if exits.FAILED in statuses:
            self._say_how_to_go_on("To continue those that failed: runkeel retry")

    def _say_how_to_go_on(self, advice: str) -> None:
        """Print advice that ends in a command, if all the requests are of one batch."""
        batch, *others = {request.get("batch") for request in self._requests.values()}
        tenant, *other_tenants = {name.tenant for name in self._requests}
        if batch and not others and not self._quiet:
            print_line(
                stderr, advice, " ", view.flags_for(batch, None if other_tenants else tenant)
            )

    async def _first_has_arrived(self) -> bool:
        """Look for the first run's row, since a run has no event until it waits or ends."""
        first = next(iter(self._requests))
        try:
            async with self._ctx.snapshot() as connection:
                return await runs.find(connection, first.tenant, first.run_id) is not None
        except RunkeelError:
            return False

    async def _report_until_all_end(self, events: Events, hint: asyncio.Task[None]) -> None:
        backoff = Backoff(FIRST_LOOK_SECONDS, _LONGEST_BETWEEN_LOOKS_SECONDS)
        while self._pending:
            seconds = backoff.next_pause() if self._ctx.has_database else None
            if heard := await self._next_own_event(events, seconds):
                hint.cancel()
                backoff.reset()
                await self._report(*heard)
            else:
                with suppress(RunkeelError):  # Events alone can still tell all.
                    await self._report_stored_results()

    async def _next_own_event(
        self, events: Events, seconds: float | None
    ) -> tuple[RunName, Event] | None:
        """Return the next event of a request that has not ended, or None if none comes in time."""
        trouble = [f"{self._not_completed:,} not completed"] if self._not_completed else []
        with self._bar(len(self._exit_statuses), *trouble), suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                async for event in events:
                    name = RunName(event.data["tenant"], event.subject or "")
                    is_pending = name in self._requests and name not in self._exit_statuses
                    if is_pending and self._own_events[name].accept(event):
                        return name, event
        return None

    async def _report(self, name: RunName, event: Event) -> None:
        if event.name == "run.finished":
            await self._report_result(name, event.data)
        elif event.name == "command.rejected":
            self._report_refusal(name, event)
        elif event.name in KINDS_BY_OPENED_EVENT and not self._quiet:
            event_view.print_progress(event)

    async def _report_stored_results(self) -> None:
        """Report the runs whose end was not heard, as when the broker's connection was lost."""
        pending = [name for name in self._requests if name not in self._exit_statuses]
        for start in range(0, len(pending), CHUNK):
            for name, data in await self._stored_results(pending[start : start + CHUNK]):
                await self._report_result(name, data)

    async def _stored_results(self, names: list[RunName]) -> list[tuple[RunName, Json]]:
        results = []
        async with self._ctx.snapshot() as connection:
            for row in await runs.finished_among(connection, {name.run_id for name in names}):
                name = RunName(row.tenant, row.run_id)
                # A run with another hash is another request's, and ours is to be refused.
                if name in names and row.request_hash == self._hashes[name]:
                    results.append((name, (await finished_event(connection, row)).data_as_json()))
        return results

    async def _report_result(self, name: RunName, data: Json) -> None:
        if "output_ref" in data and self._ctx.has_database:  # It was too large for the broker.
            stored = await self._client.result(name.run_id, tenant=name.tenant)
            data = data | {"output": stored.output}
        finished: RunFinished = RunFinished.model_validate(data)
        if self._ctx.json:
            print_json(data, one_line=True)
        else:
            story_view.print_totals(stdout, finished, name.run_id, "  ")
        self._exit_statuses[name] = exits.for_run(finished.status)
        if finished.status != "completed":
            self._not_completed += 1
        elif finished.usage.failed_tool_calls:
            self._completed_with_failed_tool_calls += 1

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
        self._not_completed += 1
