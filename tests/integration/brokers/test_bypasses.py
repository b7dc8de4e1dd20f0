"""Why runkeel does not leave each of these things to FastStream.

Each test shows what the installed FastStream does, against a real server, and has a row in
docs/explanation/architecture.md. When one fails FastStream has changed, and that bypass can
probably go.
"""

import asyncio
import inspect
import re
from pathlib import Path

import nats
import nats.errors
import pytest
from aiormq.exceptions import ChannelPreconditionFailed
from faststream import confluent
from faststream.asgi import AsgiFastStream
from faststream.nats import JStream, NatsBroker
from faststream.rabbit import RabbitQueue
from faststream.specification import AsyncAPI

from runkeel.brokers.raw_messages import RAW_MESSAGES
from tests.integration.brokers import test_broker_bypasses as broker_bypasses
from tests.integration.brokers import test_live_bypasses as live_bypasses
from tests.integration.brokers.plain_faststream import (
    QUIET_SECONDS,
    faststream_broker,
    read_commands,
    record,
    run_program,
)
from tests.integration.brokers.rig import (
    until,
)
from tests.support.servers import Proxy, free_port


def test_every_test_here_has_its_row_in_the_docs():
    page = (Path(__file__).parents[3] / "docs/explanation/architecture.md").read_text()
    names = (*globals(), *vars(broker_bypasses), *vars(live_bypasses))
    tests = {name for name in names if name.startswith("test_")}
    tests.remove("test_every_test_here_has_its_row_in_the_docs")
    assert set(re.findall(r"`(test_\w+)`", page)) == tests


# The application


async def test_an_app_cannot_start_without_a_broker():
    with pytest.raises(AssertionError, match="setup a broker"):
        await AsgiFastStream(logger=None).start()


@pytest.mark.brokers("nats")
async def test_run_keeps_the_port_closed_during_hooks(rig):
    program = """
        import asyncio, signal, socket, sys
        from faststream.asgi import AsgiFastStream
        from faststream.nats import NatsBroker

        url, port = sys.argv[1], int(sys.argv[2])

        def is_open():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        async def report():
            print("open" if is_open() else "closed", flush=True)

        async def main():
            broker = NatsBroker(url, logger=None)
            app = AsgiFastStream(broker, on_startup=[report], on_shutdown=[report], logger=None)
            running = asyncio.create_task(app.run(run_extra_options={"port": port}))
            while not (is_open() and broker.running):
                await asyncio.sleep(0.05)
            await report()
            signal.raise_signal(signal.SIGTERM)
            await running

        asyncio.run(main())
    """
    assert await run_program(program, rig.server.url, free_port()) == ["closed", "open", "closed"]


def test_asyncapi_has_no_schema_for_raw_handlers():
    broker = NatsBroker(logger=None)
    subscriber = broker.subscriber("runkeel.commands.run", **RAW_MESSAGES)
    record(subscriber)
    [schema] = AsyncAPI(broker).to_specification().to_jsonable()["components"]["schemas"].values()
    assert "properties" not in schema


# Connecting again, and closing


@pytest.mark.brokers("nats")
async def test_nats_stays_closed_after_a_server_error(rig):
    broker = faststream_broker(rig, max_reconnect_attempts=-1)
    client = await broker.connect()
    # The client checks the size of the body alone, and the server that of the headers too.
    await broker.publish(b"x" * client.max_payload, rig.namespace)
    await until(lambda: client.is_closed)
    with pytest.raises(nats.errors.ConnectionClosedError):
        await broker.publish(b"later", rig.namespace)


@pytest.mark.brokers("rabbitmq")
async def test_rabbitmq_ignores_a_deleted_queue(rig):
    adapter, broker = await rig.adapter(), faststream_broker(rig)
    queue = RabbitQueue(f"{rig.namespace}.commands", declare=False)
    subscriber = broker.subscriber(queue, **RAW_MESSAGES)
    received = record(subscriber)
    await broker.start()
    await rig.stock.publish("run", b"before")
    await until(lambda: received)
    await rig.stock.delete_everything()
    await adapter.prepare()
    await rig.stock.publish("run", b"after")
    await asyncio.sleep(QUIET_SECONDS)
    assert [message.body for message in received] == [b"before"]
    assert await broker.ping(timeout=30)


@pytest.mark.brokers("redis")
async def test_redis_stops_when_its_group_is_lost(rig):
    await rig.adapter()
    broker = faststream_broker(rig)
    subscriber = read_commands(rig, broker, "run")
    record(subscriber)
    await broker.start()
    assert subscriber.running
    await rig.stock.delete_everything()
    await until(lambda: not subscriber.running)


@pytest.mark.brokers("nats", "rabbitmq")
async def test_stop_waits_for_a_silent_server(rig):
    with Proxy(rig.server.url) as proxy:
        broker = faststream_broker(rig, proxy.url)
        await broker.start()
        proxy.freeze()
        stopping = asyncio.create_task(broker.stop())
        await asyncio.sleep(QUIET_SECONDS)
        assert not stopping.done()
        proxy.restore()
        await asyncio.gather(stopping, return_exceptions=True)


# Creating streams and queues


@pytest.mark.brokers("nats")
async def test_nats_overwrites_a_streams_settings(rig):
    broker = faststream_broker(rig)
    jetstream = (await broker.connect()).jetstream()
    await jetstream.add_stream(name=rig.namespace, subjects=[rig.namespace], max_msgs=5)
    record(broker.subscriber(rig.namespace, stream=JStream(rig.namespace)))
    await broker.start()
    assert (await jetstream.stream_info(rig.namespace)).config.max_msgs != 5


@pytest.mark.brokers("rabbitmq")
async def test_rabbitmq_refuses_a_queue_with_other_settings(rig):
    await rig.adapter()
    broker = faststream_broker(rig)
    await broker.connect()
    with pytest.raises(ChannelPreconditionFailed):
        await broker.declare_queue(RabbitQueue(f"{rig.namespace}.commands", durable=True))


@pytest.mark.brokers("redis")
async def test_redis_skips_entries_older_than_its_group(rig):
    await rig.stock.publish("run", b"early")
    broker = faststream_broker(rig)
    subscriber = read_commands(rig, broker, "run")
    received = record(subscriber)
    await broker.start()
    await rig.stock.publish("run", b"late")
    await until(lambda: received)
    assert received[0]["data"] == {b"data": b"late"}


def test_kafka_topics_take_no_retention():
    """The mock cluster creates no topics, so this looks at what FastStream could ask for."""
    settings = set(inspect.signature(confluent.Topic).parameters)
    assert settings == {"name", "num_partitions", "replication_factor", "declare"}
