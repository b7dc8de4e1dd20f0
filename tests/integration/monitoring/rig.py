"""A worker in the test's own process, and ways to drive runs and read its port."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
from prometheus_client.parser import text_string_to_metric_families

from runkeel.definitions.deployment import Deployment
from runkeel.worker.settings import Settings
from runkeel_worker.service import running
from tests.integration.monitoring import shop
from tests.support.network import HOST, free_port
from tests.support.workers import PATIENCE


class Scrape:
    def __init__(self, text):
        self.text, self.families = text, list(text_string_to_metric_families(text))
        self.samples = [sample for family in self.families for sample in family.samples]

    def __call__(self, name, **labels):
        """The sum of the matching series, or None if there is none."""
        values = [
            sample.value
            for sample in self.samples
            if sample.name == f"runkeel_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    @property
    def series(self):
        ours = (sample for sample in self.samples if sample.name.startswith("runkeel_"))
        return {(sample.name, *sorted(sample.labels.items())) for sample in ours}


class Port:
    def __init__(self, http):
        self.get, self.post = http.get, http.post

    async def scrape(self):
        return Scrape((await self.get("/metrics")).text)

    async def shows(self, name, value, **labels):
        return (await self.scrape())(name, **labels) == value


@asynccontextmanager
async def worker(**settings):
    port = settings.setdefault("http_port", free_port())
    deployment = Deployment([shop.shop], shop.tenants)
    async with (
        running(deployment, Settings(grace_seconds=0, **settings)),
        httpx2.AsyncClient(base_url=f"http://{HOST}:{port}", timeout=PATIENCE) as http,
    ):
        yield Port(http)


async def until_asked(client, text, **options):
    """Start a run, and return the data of the event in which it asks for a person."""
    run_id = text.replace(" ", "-")
    async with asyncio.timeout(PATIENCE), client.events(run_id) as events:
        await client.submit("shop", text, run_id=run_id, **options)
        async for event in events:
            if event.name in ("approval.requested", "outcome.unknown"):
                return event.data


async def mixed_load(client, batch=0):
    """Returns the results of the runs that end. One more waits for an approval, one is in doubt."""

    async def decided(text, decide):
        asked = await until_asked(client, text)
        await decide(asked["run_id"], asked["approval_id"], by=shop.SECRET, comment=shop.SECRET)
        return await client.result(asked["run_id"], timeout=PATIENCE)

    kinds = ("plain", "busy", "invent", "endless", "outage", "sloppy", "rude", "badkey")
    private = {"context": {"card": shop.SECRET}, "metadata": {"note": shop.SECRET}}
    *results, _, _ = await asyncio.gather(
        *(
            client.run("shop", f"{kind} {batch} {shop.SECRET}", timeout=PATIENCE, **private)
            for kind in kinds
        ),
        client.run("shop", "plain", tenant="capped", timeout=PATIENCE),
        decided(f"delegate {batch}", client.approve),
        decided(f"refund rejected {batch}", client.reject),
        until_asked(client, f"refund open {batch}"),
        until_asked(client, f"ship {batch}"),
    )
    return results
