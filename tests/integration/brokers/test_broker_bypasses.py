"""Why runkeel bypasses FastStream on one broker or another, as `test_bypasses.py` explains."""

import asyncio

import nats
import nats.errors
import pytest
import redis.asyncio
from confluent_kafka import KafkaError
from faststream import AckPolicy, confluent
from faststream.nats import JStream
from faststream.redis.parser import MessageFormat
from nats.js.api import StreamSource

from runkeel.brokers.kafka_errors import report_errors
from runkeel.brokers.raw_messages import RAW_MESSAGES
from tests.integration.brokers.plain_faststream import (
    QUIET_SECONDS,
    faststream_broker,
    pull_commands,
    read_commands,
    record,
    run_program,
)
from tests.integration.brokers.rig import (
    Rig,
    event,
    publish_raw_to_nats,
    publish_undecodable_to_rabbitmq,
    until,
)
from tests.support.kafka_mock import FETCH, KafkaMock

# NATS


@pytest.mark.brokers("nats")
async def test_nats_pull_freezes_the_loop_once_closed(rig):
    await rig.adapter()
    broker = faststream_broker(rig)
    subscriber = pull_commands(rig, broker)
    record(subscriber)
    await broker.start()
    fetch = subscriber.subscription.fetch
    fetches_in_one_turn = 0

    def next_turn_of_the_loop():
        nonlocal fetches_in_one_turn
        if subscriber.running:
            fetches_in_one_turn = 0

    async def counted_fetch(**options):
        nonlocal fetches_in_one_turn
        fetches_in_one_turn += 1
        asyncio.get_running_loop().call_soon(next_turn_of_the_loop)
        # Nothing else could end it.
        subscriber.running = fetches_in_one_turn < 1000
        return await fetch(**options)

    subscriber.subscription.fetch = counted_fetch
    await broker.connection.close()
    await until(lambda: fetches_in_one_turn == 1000)


@pytest.mark.brokers("nats")
async def test_nats_ack_needs_the_original_connection(rig):
    await rig.adapter()
    await rig.stock.publish("run", b"held")
    broker = faststream_broker(rig)
    stream = JStream(f"{rig.namespace.upper()}_COMMANDS", declare=False)
    subscriber = broker.subscriber(
        f"{rig.namespace}.commands.>", stream=stream, durable="workers", pull_sub=True
    )
    await broker.start()
    message = await subscriber.get_one(timeout=30)
    await broker.stop()
    await broker.connect()
    with pytest.raises(nats.errors.ConnectionClosedError):
        await message.ack()


@pytest.mark.brokers("nats")
async def test_nats_stops_reading_at_an_undecodable_subject(rig):
    errors = []

    async def remember(error):
        errors.append(error)

    broker = faststream_broker(rig, error_cb=remember)
    subscriber = broker.subscriber(f"{rig.namespace}.>", **RAW_MESSAGES)
    received = record(subscriber)
    await broker.start()
    # Only a delivery proves that the server has the subscription. A flush can overtake it.
    await broker.publish(b"", f"{rig.namespace}.first")
    await until(lambda: received)
    received.clear()
    prefix = rig.namespace.encode()
    await publish_raw_to_nats(rig, b"PUB %s.\xff 0\r\n\r\nPUB %s.next 0\r\n\r\n" % (prefix, prefix))
    await until(broker.connection._reading_task.done)
    with pytest.raises(nats.errors.TimeoutError):
        await broker.connection.jetstream(timeout=QUIET_SECONDS).account_info()
    assert (received, errors, broker.connection.is_connected) == ([], [], True)
    await broker.connection.close()


@pytest.mark.brokers("nats")
async def test_nats_publish_to_a_stream_blocks_copies(rig):
    adapter, broker = await rig.adapter(), faststream_broker(rig)
    jetstream = (await broker.connect()).jetstream()
    events, copy = f"{rig.namespace.upper()}_EVENTS", f"{rig.namespace}_copy"
    await jetstream.add_stream(name=copy, sources=[StreamSource(events)])

    async def copied():
        return (await jetstream.stream_info(copy)).state.messages

    await adapter.publish(event(b"runkeel's way"))
    await until(copied)
    await broker.publish(
        b"FastStream's way", f"{rig.namespace}.events.x", stream=events, timeout=30
    )
    await asyncio.sleep(QUIET_SECONDS)
    assert await copied() == 1
    await jetstream.delete_stream(copy)


# RabbitMQ


@pytest.mark.brokers("rabbitmq")
async def test_rabbitmq_disconnects_at_an_undecodable_property(rig, monkeypatch):
    """It runs in a new process, because a worker in this one may have changed pamqp."""
    await rig.adapter()
    await publish_undecodable_to_rabbitmq(rig, monkeypatch)
    program = """
        import asyncio, os, sys
        from faststream.rabbit import RabbitBroker, RabbitQueue
        from runkeel.brokers.raw_messages import RAW_MESSAGES

        async def main():
            outcomes = asyncio.Queue()
            on_close = [lambda _, error: outcomes.put_nowait(type(error).__name__)]
            broker = RabbitBroker(sys.argv[1], on_close=on_close, logger=None)
            subscriber = broker.subscriber(RabbitQueue(sys.argv[2], declare=False), **RAW_MESSAGES)

            @subscriber
            async def handle(message):
                outcomes.put_nowait("delivered")

            starting = asyncio.create_task(broker.start())
            print(await outcomes.get(), flush=True)
            os._exit(0)

        asyncio.run(main())
    """
    outcome = await run_program(program, rig.server.url, f"{rig.namespace}.commands")
    assert outcome == ["InvalidFrameError"]


# Redis


@pytest.mark.brokers("redis")
async def test_redis_publishes_under_its_own_field(rig):
    class Plain(MessageFormat):
        """A format that adds nothing to the body, which is as far as a format can go."""

        @classmethod
        async def encode(cls, *, message, **_):
            return message

        @classmethod
        def parse(cls, data):
            return data, {}

    broker = faststream_broker(rig, message_format=Plain)
    client = await broker.connect()
    await broker.publish(b"{}", stream=rig.namespace)
    [(_, fields)] = await client.xrange(rig.namespace)
    assert fields == {b"__data__": b"{}"}


@pytest.mark.brokers("redis")
async def test_redis_reads_each_stream_on_its_own(rig):
    await rig.adapter()
    published = [("run", b"first"), ("cancel", b"second"), ("run", b"third")]
    for command, body in published:
        await rig.stock.publish(command, body)
    broker, received = faststream_broker(rig), []

    async def handle(message):
        received.append(message["data"][b"data"])

    # A subscriber takes one stream.
    subscribers = [read_commands(rig, broker, command) for command in ("run", "cancel")]
    for subscriber in subscribers:
        subscriber(handle)
    await broker.start()
    await until(lambda: len(received) == len(published))
    assert received != [b"first", b"second", b"third"]


@pytest.mark.brokers("redis")
async def test_redis_either_reclaims_or_reads(rig):
    await rig.adapter()
    await rig.stock.publish("run", b"abandoned", b"new")
    broker = faststream_broker(rig)
    client = await broker.connect()
    await client.xreadgroup("workers", "dead", {f"{rig.namespace}.commands.run": ">"}, count=1)
    subscriber = read_commands(rig, broker, "run", min_idle_time=1)
    received = record(subscriber)
    await broker.start()
    await until(lambda: len(received) > 2)
    assert {message["data"][b"data"] for message in received} == {b"abandoned"}


@pytest.mark.brokers("redis")
async def test_redis_retries_a_refused_read_without_pause(rig):
    broker = faststream_broker(rig)
    subscriber = broker.subscriber(stream=rig.namespace, **RAW_MESSAGES)
    record(subscriber)
    async with redis.asyncio.from_url(rig.server.url) as client:
        await client.set(rig.namespace, "not a stream")
    await broker.start()
    # Each try is a new task. With the five seconds that follow other errors, this would time out.
    await until(lambda: len(subscriber.tasks) > 100)


# Kafka


@pytest.mark.brokers("kafka")
async def test_kafka_ack_commits_other_messages_too(rig):
    await rig.adapter()
    await rig.stock.publish("run", b"in hand", b"committed")
    broker = faststream_broker(rig)
    subscriber = broker.subscriber(
        confluent.Topic(f"{rig.namespace}.commands.run", declare=False),
        group_id=f"{rig.namespace}.workers",
        auto_offset_reset="earliest",
        ack_policy=AckPolicy.MANUAL,
    )
    await broker.start()
    in_hand = await until(lambda: subscriber.get_one(timeout=1))
    committed = await until(lambda: subscriber.get_one(timeout=1))
    assert (in_hand.body, committed.body) == (b"in hand", b"committed")
    await committed.ack()
    await rig.backlog_is(0)


async def test_kafka_drops_a_consumers_errors():
    with KafkaMock(always_mock=True) as server:
        async with Rig("kafka", server) as rig:
            rig.create_mock_topics()
            server.refuse(FETCH, KafkaError.TOPIC_AUTHORIZATION_FAILED)
            broker, errors = faststream_broker(rig), []
            start = confluent.TopicPartition(f"{rig.namespace}.events", 0, 0, declare=False)
            subscriber = broker.subscriber(partitions=[start], group_id="readers")
            await broker.start()
            report_errors(subscriber, errors.append)
            while not errors:
                assert await subscriber.get_one(timeout=0.1) is None
