"""The demo of `invoices`, which has a batch and a schedule besides a single request.

It also plays the people outside: the warehouse, and whoever confirms a supplier with the bank.
"""

import asyncio
import uuid

from runkeel.client.client import Client
from runkeel.definitions.agent import Agent
from runkeel.store import listings
from runkeel_cli import batch_watching, exits
from runkeel_cli.context import CommandContext
from runkeel_cli.demo import Demo
from runkeel_cli.terminal import print_line, spinner
from runkeel_cli.views import batches as batch_view
from runkeel_examples.invoices_services import DELIVERED, NEW_SUPPLIER, Services

_WAREHOUSE_SECONDS = 1
_POLL_SECONDS = 0.2
_CONFIRM_SECONDS = 60


class InvoicesDemo(Demo):
    """A batch that an urgent invoice overtakes, a retry of its failures, and a scheduled report."""

    async def _play(self, ctx: CommandContext, client: Client, agent: Agent) -> int:
        warehouse = asyncio.create_task(self._answer_as_the_warehouse(client))
        try:
            batch = f"invoices-{uuid.uuid4().hex[:4]}"
            urgent_status = await self._overtake_a_batch(ctx, client, agent, batch)
            batch_status = await self._retry_failures(ctx, client, batch)
            return max(urgent_status, batch_status, await self._report(ctx, client))
        finally:
            warehouse.cancel()

    @property
    def _services(self) -> Services:
        services: Services = self._deps
        return services

    async def _answer_as_the_warehouse(self, client: Client) -> None:
        while True:
            keys = await asyncio.to_thread(self._services.take_delivery_checks)
            await asyncio.sleep(_WAREHOUSE_SECONDS)
            for key in keys:
                await client.complete(key, DELIVERED, by="warehouse")

    async def _overtake_a_batch(
        self, ctx: CommandContext, client: Client, agent: Agent, batch: str
    ) -> int:
        invoices, urgent = self._script.BATCH, self._script.URGENT
        self._narrate(
            f"{len(invoices)} invoices are sent as a batch, and then an urgent one. "
            "The register allows five look-ups a second."
        )
        for invoice in invoices:
            await client.submit(agent.name, f"Pay {invoice}.", batch=batch)
        exit_status = await self._submit_and_follow(
            ctx,
            client,
            agent,
            f"Pay {urgent}.",
            run_id=f"{batch}-urgent",
            priority=10,
            requested_by="cem",
        )
        await self._wait_for_batch(ctx, batch, len(invoices))
        log = self._services.look_ups()
        refused = sum(each.was_refused for each in log)
        print_line(self._screen, f"The register refused {refused} of {len(log)} look-ups.")
        order = [each.invoice for each in log]
        if urgent in order:  # A real model may not have asked.
            print_line(self._screen, f"The urgent one was number {order.index(urgent) + 1}.")
        return exit_status

    async def _retry_failures(self, ctx: CommandContext, client: Client, batch: str) -> int:
        self._narrate(
            f"The bank had not confirmed {NEW_SUPPLIER}. It has now, so the failures are retried."
        )
        self._services.confirm_supplier(NEW_SUPPLIER)
        for run in await ctx.list_items(listings.runs, batch=batch, status="failed"):
            await client.retry(run.run_id, by="demo", wait=_CONFIRM_SECONDS)
        return await self._wait_for_batch(ctx, batch, len(self._script.BATCH))

    async def _report(self, ctx: CommandContext, client: Client) -> int:
        [schedule] = await client.schedules()
        self._narrate(
            f"The schedule {schedule.name} runs on weekdays at seven. It is triggered now."
        )
        return await self._follow(ctx, client, await client.trigger_schedule(schedule.name))

    async def _wait_for_batch(self, ctx: CommandContext, batch: str, size: int) -> int:
        while (totals := await batch_watching.read_totals(ctx, batch)).ended < size:
            with spinner(self._screen, batch_view.bar_of(totals)):
                await asyncio.sleep(_POLL_SECONDS)
        self._screen.print()
        batch_view.print_totals(self._screen, totals)
        return exits.OK if totals.completed == size else exits.FAILED

    def _narrate(self, text: str) -> None:
        self._screen.print()
        print_line(self._screen, (text, "bold"))
