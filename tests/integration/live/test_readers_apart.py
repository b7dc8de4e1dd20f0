"""Readers that share only a broker, or only a SQLite file, with the worker."""

import asyncio
import contextlib
import socket
import tempfile
import threading
from pathlib import Path

import pytest

from runkeel import BlockingClient, Client, RunkeelError, Worker
from runkeel.brokers.base import LiveOutgoing
from runkeel.brokers.embedded_live import MAX_UNREAD_BYTES, LiveSockets
from runkeel.testing import ScriptedModel
from tests.integration.live.helpers import ANSWER, REMARK, Screen, two_steps
from tests.support.agents import agent, echo
from tests.support.network import Proxy
from tests.support.workers import PATIENCE, eventually


@pytest.fixture
def resume():
    return threading.Event()


@pytest.fixture
def database(tmp_path):
    return f"sqlite:///{tmp_path / 'runkeel.db'}"


@pytest.fixture
def serving(resume, database, monkeypatch):
    """Returns a worker whose model stops in the middle of its answer until `resume` is set."""
    with ScriptedModel(two_steps(pause_after=8, resume=resume)).serve() as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        yield lambda **settings: Worker(agent(echo), database_url=database, **settings)


async def test_a_client_with_no_database_streams_on_each_broker(rig, serving, resume):
    rig.create_mock_topics()
    broker = {"broker_url": rig.server.url, "namespace": rig.namespace}
    async with (
        serving(**broker),
        Client(**broker) as client,
        client.follow("r") as other,
        client.stream("agent", "go", run_id="r") as stream,
    ):
        screen = await Screen().read(stream, until=lambda _: stream.text == ANSWER[:8])
        async with client.follow("r") as late:
            resume.set()
            assert (await Screen().read(late)).texts == {2: ANSWER}
        assert (await screen.read(stream)).texts == {1: REMARK, 2: ANSWER}
        assert (await Screen().read(other)).texts == screen.texts


@pytest.mark.slow
@pytest.mark.brokers("nats", "rabbitmq", "redis")
async def test_a_reader_whose_connection_broke_is_subscribed_again(rig, serving, resume):
    with Proxy(rig.server.url) as proxy:
        async with (
            serving(broker_url=rig.server.url, namespace=rig.namespace) as worker,
            Client(proxy.url, namespace=rig.namespace) as client,
            client.stream("agent", "go") as stream,
        ):
            screen = await Screen().read(stream, until=lambda _: stream.text == ANSWER[:8])
            live = client._live_listening
            proxy.refuse()
            await eventually(lambda: not live._subscribed)
            proxy.restore()
            await eventually(lambda: live._subscribed)
            async with client.stream("agent", "again") as again:
                await Screen().read(again, until=lambda _: again.text == ANSWER[:8])
            resume.set()
            assert (await screen.read(stream)).texts[2] == ANSWER
            assert b'live_messages_total{outcome="published"} 0.0' not in await worker.metrics()


async def test_a_blocking_client_streams_from_the_same_sqlite_file(serving, resume, database):
    def read():
        with BlockingClient(database_url=database) as client:
            stream = client.stream("agent", "go", timeout=PATIENCE)
            for _ in stream:
                if stream.text == ANSWER[:8]:
                    resume.set()
            with client.follow(stream.run_id, after=stream.position) as again:
                return stream.texts, [event.name for event in again], again.result.output

    async with serving():
        texts, names, output = await asyncio.to_thread(read)
    assert (texts, names, output) == ({1: REMARK, 2: ANSWER}, ["run.finished"], ANSWER)


@pytest.fixture
def sockets(monkeypatch):
    """The live messages of a database, whose sockets are in a folder of this test's own."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield LiveSockets(Path(folder, "runkeel.db"))


async def test_a_stopped_or_killed_local_reader_costs_the_others_nothing(sockets):
    bodies, message = [], LiveOutgoing("chat", b"x" * 100_000)
    async with sockets.feed(bodies.append) as feed:
        await feed.subscribe({"chat"})
        with socket.socket(socket.AF_UNIX) as killed:
            killed.bind(f"{sockets._folder}/{sockets._prefix}.killed")
        with socket.socket(socket.AF_UNIX) as stopped, contextlib.closing(sockets):
            stopped.bind(f"{sockets._folder}/{sockets._prefix}.stopped")
            stopped.listen()
            sent = 1
            while not await sockets.publish([message]):
                sent += 1
                assert sent * len(message.body) < 2 * MAX_UNREAD_BYTES
                await asyncio.sleep(0.001)
            await eventually(lambda: len(bodies) == sent)
            assert not list(sockets._folder.glob("*.killed"))


async def test_text_goes_to_no_folder_that_others_can_enter(sockets):
    sockets._folder.mkdir()
    sockets._folder.chmod(0o755)
    with pytest.raises(RunkeelError, match="only this user"):
        await sockets.publish([LiveOutgoing("chat", b"{}")])
