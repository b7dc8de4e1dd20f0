"""What a worker's probes answer while it starts and while it drains."""

import asyncio
from contextlib import suppress

import httpx2

from runkeel import Client
from runkeel.definitions.deployment import Deployment
from runkeel.worker.settings import Settings
from runkeel_worker.service import serve
from tests.integration.monitoring import rig, shop
from tests.support.databases import migrate
from tests.support.network import HOST, Proxy, free_port
from tests.support.workers import eventually


async def test_a_worker_is_alive_but_not_ready_while_it_starts_and_while_it_drains(
    model, model_url, postgres_url, nats, namespace
):
    await migrate(postgres_url, namespace)
    port = free_port()

    async def answers(status, reason):
        with suppress(httpx2.ConnectError):
            ready, alive = await http.get("/readyz"), await http.get("/healthz")
            readiness = (ready.status_code, ready.text.strip())
            return readiness == (status, reason) and alive.status_code == 200

    with Proxy(postgres_url) as database:
        database.refuse()
        urls = {"database_url": database.url, "broker_url": nats.url, "namespace": namespace}
        settings = Settings(http_port=port, grace_seconds=600, **urls)
        serving = asyncio.create_task(serve(Deployment([shop.shop]), settings))
        async with (
            httpx2.AsyncClient(base_url=f"http://{HOST}:{port}", timeout=60) as http,
            Client(nats.url, namespace=namespace) as client,
        ):
            await eventually(lambda: answers(503, "starting: the database is unreachable"))
            database.restore()
            await eventually(lambda: answers(200, "ready"))
            await client.submit("shop", "stuck")
            await eventually(lambda: model.requests)
            serving.cancel()
            await eventually(lambda: answers(503, "draining"))
            assert (await rig.Port(http).scrape())("worker_runs") == 1
        serving.cancel()
        await asyncio.wait([serving])
