"""`Worker` in the lifespans of a real FastAPI and a real FastStream application."""

import asyncio
import logging
from contextlib import asynccontextmanager

import asyncpg
import httpx2
import pytest
import uvicorn
from fastapi import FastAPI, Request, Response
from faststream import FastStream, TestApp
from faststream.nats import NatsBroker

from runkeel import Agent, Client, ToolContext, Worker, tool
from tests.integration.monitoring.rig import Scrape
from tests.support.network import HOST, free_port
from tests.support.workers import PATIENCE, eventually


@tool(effect="read")
async def stock(ctx: ToolContext[asyncpg.Pool]) -> int:
    # A pool works only in the event loop that made it.
    return await ctx.deps.fetchval("SELECT 6 * 7")


shop = Agent(name="shop", model="gpt-5.4-mini", tools=[stock])


def web_application(pool_url, urls, **settings):
    @asynccontextmanager
    async def lifespan(app):
        async with (
            asyncpg.create_pool(pool_url, min_size=1) as pool,
            Worker(shop, deps=pool, **urls, **settings) as worker,
            Client(**urls) as client,
        ):
            yield {"worker": worker, "client": client}

    app = FastAPI(lifespan=lifespan)

    @app.get("/stock")
    async def ask(request: Request):
        return (await request.state.client.run("shop", "stock", timeout=PATIENCE)).output

    @app.get("/readyz")
    async def ready(request: Request):
        probe = request.state.worker.readiness()
        return Response(probe.text, probe.status)

    @app.get("/metrics")
    async def metrics(request: Request):
        return Response(await request.state.worker.metrics(), media_type="text/plain")

    return app


@asynccontextmanager
async def served_by_uvicorn(app):
    port = free_port()
    server = uvicorn.Server(uvicorn.Config(app, host=HOST, port=port, ws="none", log_config=None))
    serving = asyncio.create_task(server.serve())
    try:
        await eventually(lambda: server.started or serving.done())
        async with httpx2.AsyncClient(base_url=f"http://{HOST}:{port}", timeout=PATIENCE) as http:
            yield http
    finally:
        server.should_exit = True
        await serving


async def test_fastapi_runs_an_agent_on_its_pool_and_serves_the_workers_probes(urls, postgres_url):
    async with served_by_uvicorn(web_application(postgres_url, urls)) as http:
        assert (await http.get("/stock")).json() == "42"

        ready = await http.get("/readyz")
        assert (ready.status_code, ready.text) == (200, "ready")

        async def run_is_counted():
            return Scrape((await http.get("/metrics")).text)("runs_total", status="completed") == 1

        await eventually(run_is_counted)


@pytest.mark.slow
async def test_a_port_that_is_asked_for_leaves_the_hosts_access_log_on(
    embedded, postgres_url, caplog, monkeypatch
):
    monkeypatch.setattr(logging.getLogger("uvicorn.access"), "propagate", True)
    caplog.set_level(logging.INFO, "uvicorn.access")
    port = free_port()
    async with served_by_uvicorn(web_application(postgres_url, embedded, http_port=port)) as http:
        assert (await http.get(f"http://{HOST}:{port}/healthz")).text == "alive\n"
        await http.get("/readyz")
    assert "GET /readyz" in caplog.text


async def test_faststream_runs_an_agent_on_its_pool_from_a_subscriber(urls, postgres_url, nats):
    broker = NatsBroker(nats.url, logger=None)
    client = Client(**urls)

    @asynccontextmanager
    async def lifespan():
        async with (
            asyncpg.create_pool(postgres_url, min_size=1) as pool,
            Worker(shop, deps=pool, **urls),
            client,
        ):
            yield

    @broker.subscriber("shop.questions")
    async def ask(question: str) -> str:
        return (await client.run("shop", question, timeout=PATIENCE)).output

    async with TestApp(FastStream(broker, lifespan=lifespan, logger=None)):
        answer = await broker.request("stock", "shop.questions", timeout=PATIENCE)
    assert answer.body == b"42"
