"""What `prepare` leaves alone, what `diagnose` notices, and what bounds each stream."""

import asyncio

import aio_pika
import nats
import pytest
import redis.asyncio

from runkeel.brokers import rabbitmq as rabbitmq_adapter
from runkeel.brokers import redis as redis_adapter
from runkeel.errors import RunkeelError
from tests.integration.brokers.rig import Intake, Rig, event, numbered, until
from tests.support.servers import Nats, Redis


@pytest.mark.brokers("nats")
async def test_nats_keeps_a_teams_own_streams_and_says_what_is_unsafe_in_them(rig):
    name = rig.namespace.upper()
    async with await nats.connect(rig.server.url) as client:
        jetstream = client.jetstream()
        subjects = [f"{rig.namespace}.commands.*"]
        commands = await jetstream.add_stream(
            name=f"{name}_COMMANDS", subjects=subjects, storage="memory", max_msgs=5
        )
        await jetstream.add_consumer(f"{name}_COMMANDS", durable_name="workers", max_deliver=3)
        await jetstream.add_stream(
            name=f"{name}_EVENTS", subjects=[f"{rig.namespace}.events.>"], max_msg_size=20_000
        )
        broker = await rig.adapter()
        assert (await jetstream.stream_info(f"{name}_COMMANDS")).config == commands.config
    problems = [fault.message for fault in await broker.diagnose()]
    expected = ["file storage", "drop waiting", "max_deliver", "replies", "without bound"]
    assert len(problems) == len(expected)
    assert all(words in problem for words, problem in zip(expected, problems, strict=True))
    await broker.publish(event(b"x" * broker.max_event_bytes))


@pytest.mark.brokers("nats")
async def test_nats_bounds_events_filters_a_retried_one_and_takes_a_plain_publish(rig):
    broker, intake, once = await rig.adapter(), Intake(), event(b"once", reply_to="caller")
    await broker.publish(once)
    await broker.publish(once)
    assert await rig.stock.events() == await rig.stock.replies("caller") == [b"once"]
    async with await nats.connect(rig.server.url) as client:
        await client.publish(f"{rig.namespace}.commands.run", b"plain")
        info = await client.jetstream().stream_info(f"{rig.namespace.upper()}_EVENTS")
    assert (info.config.max_age, info.config.max_msgs) == (7 * 24 * 3600, 1_000_000)
    await rig.consume(broker, intake)
    await intake.has(b"plain")


async def test_nats_follows_the_servers_size_limit_and_stays_connected_past_it():
    with Nats(config="max_payload: 65536") as server:
        async with Rig("nats", server) as rig:
            broker = await rig.adapter()
            with pytest.raises(RunkeelError, match="over the server's limit"):
                await broker.send("run", b"x" * 65_530)
            await broker.publish(event(b"x" * broker.max_event_bytes))


async def test_nats_without_jetstream_says_so():
    server = Nats()
    (server.directory / "nats.conf").write_text(f'listen: "127.0.0.1:{server.port}"')
    with server:
        async with Rig("nats", server) as rig:
            with pytest.raises(RunkeelError, match="--jetstream"):
                await rig.adapter()


@pytest.mark.brokers("rabbitmq")
async def test_rabbitmq_uses_a_teams_own_queue_as_it_is(rig):
    async with await aio_pika.connect(rig.server.url) as connection:
        channel = await connection.channel()
        own = {
            "name": f"{rig.namespace}.commands",
            "durable": True,
            "arguments": {"x-max-length": 9},
        }
        await channel.declare_queue(**own)
        broker, intake = await rig.adapter(), Intake()
        # The server refuses this if any setting has changed.
        await channel.declare_queue(**own)
    await rig.stock.publish("run", b"served")
    await rig.consume(broker, intake)
    await intake.has(b"served")


@pytest.mark.brokers("rabbitmq")
async def test_rabbitmq_keeps_a_command_through_many_redeliveries(rig):
    broker, intake = await rig.adapter(), Intake()
    await rig.stock.publish("run", b"kept")
    async with await aio_pika.connect(rig.server.url) as connection:
        queue = await (await connection.channel()).get_queue(f"{rig.namespace}.commands")
        for _ in range(25):
            await (await until(lambda: queue.get(fail=False))).reject(requeue=True)
    await rig.consume(broker, intake)
    await intake.has(b"kept")


@pytest.mark.brokers("rabbitmq", "redis")
async def test_the_oldest_events_make_way(rig, monkeypatch):
    monkeypatch.setitem(rabbitmq_adapter.QUEUES["events"], "x-max-length-bytes", 100)
    monkeypatch.setattr(redis_adapter, "MAX_EVENTS", 50)
    broker, bodies = await rig.adapter(), numbered(250)
    await asyncio.gather(*(broker.publish(event(body)) for body in bodies))
    kept = await rig.stock.events()
    assert 0 < len(kept) <= 150
    assert kept == bodies[-len(kept) :]


@pytest.mark.brokers("redis")
async def test_redis_serves_what_came_before_its_group_even_with_no_data_field(rig):
    async with redis.asyncio.from_url(rig.server.url) as client:
        await client.xadd(f"{rig.namespace}.commands.run", {"other": "field"})
    await rig.stock.publish("run", b"early")
    intake = Intake()
    await rig.consume(await rig.adapter(prepare=False), intake)
    await intake.has(b"", b"early")


@pytest.mark.brokers("redis")
async def test_redis_replies_expire_and_one_that_is_refused_blocks_nothing(rig):
    broker = await rig.adapter()
    async with redis.asyncio.from_url(rig.server.url) as client:
        await client.set(f"{rig.namespace}.replies.taken", "not a stream")
        await broker.publish(event(b"1", reply_to="taken"))
        await broker.publish(event(b"2", reply_to="caller"))
        assert await client.ttl(f"{rig.namespace}.replies.caller") > 0
        assert await client.ttl(f"{rig.namespace}.replies.taken") == -1
    assert await rig.stock.events() == [b"1", b"2"]


async def test_redis_settings_that_lose_commands_are_named():
    with Redis(config="appendonly no\nmaxmemory-policy allkeys-lru") as server:
        async with Rig("redis", server) as rig:
            durability, eviction = await (await rig.adapter()).diagnose()
    assert "appendonly yes" in durability.message
    assert "noeviction" in eviction.message


@pytest.mark.brokers("kafka")
async def test_kafka_keeps_a_sessions_turns_in_order(rig):
    broker, intake = await rig.adapter(), Intake()
    bodies = [b'{"session_id": "s", "run_id": "%d"}' % number for number in range(20)]
    for body in bodies:
        await broker.send("run", body)
    await rig.consume(broker, intake)
    await intake.has(*bodies)
    assert intake.bodies == bodies
