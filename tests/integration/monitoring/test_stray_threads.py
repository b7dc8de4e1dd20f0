"""A worker whose tools and hooks hang counts them, keeps serving, and asks to be restarted."""

import asyncio
import threading
from contextlib import asynccontextmanager, suppress

import httpx2
import pytest

from runkeel import Agent, Client, tool
from runkeel.definitions.deployment import Deployment
from runkeel.engine import engine as engine_module
from runkeel.engine import threads
from runkeel.engine.run import context
from runkeel.testing import Call, ScriptedModel
from runkeel.worker.settings import Settings
from runkeel_worker.service import running
from tests.integration.monitoring import rig
from tests.support.network import HOST, free_port
from tests.support.workers import PATIENCE, eventually


@pytest.fixture
def model():
    return ScriptedModel(lambda request: "Done." if request.results else Call(request.input))


@pytest.fixture
def released():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def agent(released, monkeypatch):
    """An agent that calls the tool which its input names. All but `healthy` hang until released."""
    monkeypatch.setattr(threads, "_CLEAN_UP_SECONDS", 0.05)
    monkeypatch.setattr(context, "HOOK_SECONDS", 0.05)

    def hang(*_):
        released.wait(PATIENCE)

    async def ignore_cancellation():
        while not released.is_set():
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(0.02)

    @tool(effect="read", timeout=0.05, retries=0)
    def sync_tool() -> None:
        hang()

    @tool(effect="read", timeout=0.05, retries=0)
    async def async_tool() -> None:
        await ignore_cancellation()

    @tool(effect="read", check=hang)
    def hook() -> None:
        pass

    @tool(timeout=0.05)
    async def async_write() -> str:
        await ignore_cancellation()
        return "sent after all"

    @tool(effect="read")
    def healthy() -> str:
        return "fine"

    tools = [sync_tool, async_tool, hook, async_write, healthy]
    return Agent(name="shop", model="gpt-5.4-mini", tools=tools)


@pytest.fixture
def serving(agent, released, model_url, tmp_path):
    @asynccontextmanager
    async def serve():
        url, port = f"sqlite:///{tmp_path}/runkeel.db", free_port()
        settings = Settings(
            database_url=url, http_port=port, grace_seconds=0, concurrency=1, max_stray_threads=1
        )
        async with (
            running(Deployment([agent]), settings) as engine,
            httpx2.AsyncClient(base_url=f"http://{HOST}:{port}", timeout=PATIENCE) as http,
            Client(database_url=url) as client,
        ):
            try:
                yield engine, rig.Port(http), client
            finally:
                released.set()

    return serve


@pytest.mark.parametrize("hanging", ["sync_tool", "async_tool", "hook"])
async def test_past_the_bound_health_fails_until_the_calls_end(serving, released, hanging):
    async with serving() as (_, port, client):
        await client.run("shop", hanging, timeout=PATIENCE)
        assert await port.shows("worker_stray_threads", 1)
        assert (await port.get("/healthz")).status_code == 200

        await client.run("shop", hanging, timeout=PATIENCE)
        health = await port.get("/healthz")
        assert health.status_code == 503 and "RUNKEEL_MAX_STRAY_THREADS is 1" in health.text
        assert (await port.get("/readyz")).status_code == 200
        assert (await client.run("shop", "healthy", timeout=PATIENCE)).status == "completed"

        released.set()
        await eventually(lambda: port.shows("worker_stray_threads", 0))
        assert (await port.get("/healthz")).status_code == 200


async def test_a_worker_that_nobody_restarts_ends_itself_in_the_end(serving, monkeypatch):
    monkeypatch.setattr(engine_module, "_STRAYS_PAST_THE_BOUND", 1)
    async with serving() as (engine, _, client):
        for _ in range(3):
            await client.submit("shop", "sync_tool")

        assert "over 2 calls of tools or hooks have hung" in str(await engine.failure())


async def test_an_async_write_that_ignores_its_time_out_is_followed_to_its_result(
    serving, released
):
    async with serving() as (_, _, client):
        unknown = await rig.until_asked(client, "async_write")
        released.set()

        finished = await client.result(unknown["run_id"], timeout=PATIENCE)
        assert [effect.outcome for effect in finished.effects] == ["done"]
