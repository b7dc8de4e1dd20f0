"""A NATS cluster: what is replicated, and what happens when one of its servers is lost."""

import asyncio
import socket

import nats
import pytest
from structlog.testing import capture_logs

from runkeel.brokers import nats_streams
from runkeel.brokers.nats import Nats
from runkeel.errors import RunkeelError
from tests.integration.brokers.rig import Intake, Rig, event, numbered, until
from tests.support.clusters import NatsCluster
from tests.support.network import HOST


@pytest.fixture(scope="module")
def servers():
    with NatsCluster() as cluster:
        yield cluster


@pytest.fixture
async def on_cluster(servers):
    async with Rig("nats", servers) as rig:
        yield rig


@pytest.fixture
async def on_own_cluster():
    with NatsCluster() as cluster:
        async with Rig("nats", cluster) as rig:
            yield rig


async def copies(rig):
    """Return how many servers keep the commands, the events and the workers' place."""
    commands, events = (f"{rig.namespace.upper()}_{kind}" for kind in ("COMMANDS", "EVENTS"))
    async with await nats.connect(rig.server.nodes[0].url) as client:
        jetstream = client.jetstream()
        found = [
            await jetstream.stream_info(commands),
            await jetstream.stream_info(events),
            await jetstream.consumer_info(commands, "workers"),
        ]
    return [1 + len(info.cluster.replicas or ()) for info in found]


@pytest.mark.parametrize("first", ["migrate", pytest.param("worker", marks=pytest.mark.slow)])
async def test_streams_and_the_workers_consumer_are_replicated(on_cluster, first):
    broker = await on_cluster.adapter(prepare=first == "migrate")
    if first == "worker":
        await on_cluster.consume(broker, Intake())
    assert await copies(on_cluster) == [3, 3, 3]
    assert await broker.diagnose() == []


async def test_a_stream_with_one_replica_is_left_alone_and_reported(on_cluster):
    await on_cluster.adapter(f"{on_cluster.server.url}?replicas=1")
    faults = await (await on_cluster.adapter()).diagnose()
    assert await copies(on_cluster) == [1, 1, 1]
    assert [fault.certain and "give it 3 replicas" in fault.message for fault in faults] == [
        True,
        True,
    ]


@pytest.mark.slow
async def test_a_consumer_with_fewer_replicas_than_its_stream_is_reported(on_cluster):
    broker, stream = await on_cluster.adapter(), f"{on_cluster.namespace.upper()}_COMMANDS"
    async with await nats.connect(on_cluster.server.nodes[0].url) as client:
        await client.jetstream().delete_consumer(stream, "workers")
        await client.jetstream().add_consumer(stream, durable_name="workers", num_replicas=1)
    [fault] = await broker.diagnose()
    assert "num_replicas" in fault.message


async def test_no_stream_is_made_with_fewer_replicas_than_the_url_asks_for(on_cluster):
    broker = await on_cluster.adapter(f"{on_cluster.server.url}?replicas=5", prepare=False)
    with pytest.raises(RunkeelError, match=r"cannot keep 5 replicas .* lower \?replicas="):
        await broker.prepare()
    with pytest.raises(RunkeelError, match="runkeel migrate"):
        await broker.send("run", b"{}")


async def test_a_small_cluster_keeps_as_many_replicas_as_it_can_with_a_warning(
    on_cluster, monkeypatch
):
    monkeypatch.setattr(nats_streams, "REPLICAS", 5)
    with capture_logs() as logs:
        broker = await on_cluster.adapter()
    assert await copies(on_cluster) == [3, 3, 3]
    assert [line["replicas"] for line in logs if line["log_level"] == "warning"] == [3, 3]
    faults = await broker.diagnose()
    assert ["give it 5 replicas" in fault.message for fault in faults] == [True, True]


@pytest.mark.brokers("nats")
async def test_a_command_whose_confirmation_is_lost_is_sent_again_and_stored_once(rig, monkeypatch):
    broker, send, tries = await rig.adapter(), Nats._send, []

    async def lose_the_first_confirmation(*arguments):
        tries.append(await send(*arguments))
        if len(tries) == 1:
            raise TimeoutError

    monkeypatch.setattr(Nats, "_send", lose_the_first_confirmation)
    await broker.send("run", b"same")
    assert (len(tries), await rig.stock.backlog()) == (2, 1)
    await broker.send("run", b"same")
    assert await rig.stock.backlog() == 2


@pytest.mark.slow
@pytest.mark.brokers("nats")
async def test_a_server_that_takes_connections_and_is_silent_is_passed_over(rig, monkeypatch):
    monkeypatch.setattr("random.sample", lambda hosts, _: hosts)
    with socket.create_server((HOST, 0)) as silent:
        hosts = f"{HOST}:{silent.getsockname()[1]},{HOST}:{rig.server.port}"
        assert await (await rig.adapter(f"nats://{hosts}")).diagnose() == []


@pytest.mark.slow
@pytest.mark.parametrize("leader_of", ["cluster", "commands", "events", "workers", "listener"])
async def test_callers_and_workers_go_on_when_a_leader_is_killed(on_own_cluster, leader_of):
    rig, cluster = on_own_cluster, on_own_cluster.server
    commands, events = (f"{rig.namespace.upper()}_{kind}" for kind in ("COMMANDS", "EVENTS"))
    worker, caller, intake = await rig.adapter(), await rig.adapter(), Intake()
    await rig.consume(worker, intake)

    def server_of_the_listener():
        return next(node for node in cluster.nodes if node.streams()[events].get("consumer_detail"))

    find_leader = {
        "cluster": cluster.leader,
        "commands": lambda: cluster.stream_leader(commands),
        "events": lambda: cluster.stream_leader(events),
        "workers": lambda: cluster.consumer_leader(commands, "workers"),
        "listener": server_of_the_listener,
    }[leader_of]
    result = event(b"result")

    async def submit_and_wait(body):
        """Do as `runkeel submit` does: connect, listen, send, and wait for the result."""
        broker = await rig.adapter(prepare=False)
        async with broker.events() as heard:
            await broker.send("run", body)
            assert await anext(heard) == b"result"

    async def published():
        """Try once, as the relay does."""
        [outcome] = await asyncio.gather(worker.publish(result), return_exceptions=True)
        return outcome is None

    async with caller.events() as heard, asyncio.TaskGroup() as group:
        (await asyncio.to_thread(find_leader)).kill()
        group.create_task(caller.send("run", b"at once"))
        for body in numbered(6):
            group.create_task(submit_and_wait(body))
        await until(lambda: b"at once" in intake.bodies)
        await intake.has(*numbered(6))
        await until(published)
        assert await anext(heard) == b"result"
    assert len({delivery.id for delivery in intake.deliveries}) == 7
