"""The clients, against a worker in this process."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from runkeel import BlockingClient, Client, Rejected, RunkeelError
from runkeel.definitions.deployment import Deployment
from runkeel.testing import Call, ScriptedModel
from runkeel.worker.settings import Settings
from runkeel_worker.service import running
from tests.support.agents import agent, paying
from tests.support.workers import eventually


@pytest.fixture
async def urls(tmp_path, monkeypatch, nats, namespace):
    def script(conversation):
        if conversation.input == "pay" and not conversation.results:
            return Call("pay", cents=5)
        return "y" * 2_000_000 if conversation.input == "large" else f"re: {conversation.input}"

    monkeypatch.setenv("RUNKEEL_NAMESPACE", namespace)
    urls = {"broker_url": nats.url, "database_url": f"sqlite:///{tmp_path / 'runkeel.db'}"}
    with ScriptedModel(script).serve() as model_url:
        monkeypatch.setenv("OPENAI_BASE_URL", model_url)
        deployment = Deployment([agent(paying([], approval=True))])
        async with running(deployment, Settings(**urls, http_port=0)) as engine:
            await eventually(lambda: engine.ready)
            yield urls


async def test_a_client_with_only_a_broker_runs_many_at_once_and_approves(urls):
    async with Client(urls["broker_url"]) as client:

        async def approve(event):
            if event.name == "approval.requested":
                await client.approve(event.subject, event.data["approval_id"], by="ops", wait=60)

        inputs = ["pay", *map(str, range(20))]
        results = await asyncio.gather(*(client.run("agent", x, on_event=approve) for x in inputs))
        assert [result.output for result in results] == [f"re: {x}" for x in inputs]

        with pytest.raises(Rejected, match="no worker serves"):
            await client.run("absent", "go")
        with pytest.raises(Rejected, match="dryrun: unknown field"):
            await client.submit("agent", "go", dryrun=True)
        with pytest.raises(RunkeelError, match="needs the database"):
            await client.run("agent", "large")


async def test_with_the_database_a_result_is_found_late_and_whole(urls):
    async with Client(**urls) as client:
        assert len((await client.run("agent", "large", run_id="r")).output) == 2_000_000
        assert len((await client.result("r")).output) == 2_000_000
        with pytest.raises(TimeoutError):
            await client.result("absent", timeout=0.3)


def test_a_program_that_never_closes_its_blocking_client_still_exits(tmp_path):
    program = f"""
import contextlib, runkeel
stack = contextlib.ExitStack()
client = stack.enter_context(runkeel.BlockingClient(database_url="sqlite:///{tmp_path}/runkeel.db"))
print(client.submit("agent", "hello", run_id="r"))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, b"r\n"), done.stderr


async def test_the_blocking_client_can_be_used_from_its_own_callback(urls):
    def work():
        def approve(event):
            if event.name == "approval.requested":
                client.approve(event.subject, event.data["approval_id"], by="ops")

        with BlockingClient(**urls) as client, client.events("r") as events:
            finished = client.run("agent", "pay", run_id="r", on_event=approve)
            return finished.status, [next(events).name for _ in range(3)]

    names = ["approval.requested", "approval.decided", "run.finished"]
    assert await asyncio.to_thread(work) == ("completed", names)


async def test_a_client_that_is_not_open_says_so(tmp_path):
    with pytest.raises(RunkeelError, match="async with"):
        await Client(database_url=f"sqlite:///{tmp_path}/x.db").submit("agent", "go")


def test_a_blocking_client_is_open_only_within_its_block_and_leaves_no_thread(tmp_path):
    client = BlockingClient(database_url=f"sqlite:///{tmp_path}/x.db")
    for _ in range(2):
        with pytest.raises(RunkeelError, match="with BlockingClient"):
            client.submit("agent", "go")
        before = set(threading.enumerate())
        with client:
            assert client.submit("agent", "go", run_id="r") == "r"
            [portal] = [
                each for each in set(threading.enumerate()) - before if "portal" in each.name
            ]
        assert not portal.is_alive()


def test_closing_a_blocking_client_ends_the_wait_of_another_thread(tmp_path):
    with ThreadPoolExecutor() as pool:
        with BlockingClient(database_url=f"sqlite:///{tmp_path}/x.db") as client:
            listening = threading.Event()

            def wait_for_an_event():
                with client.events() as events:
                    listening.set()
                    next(events)

            waiting = pool.submit(wait_for_an_event)
            listening.wait()
        with pytest.raises(RunkeelError, match="is not open"):
            waiting.result()
