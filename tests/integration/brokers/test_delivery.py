"""What every adapter promises while its broker is healthy."""

import asyncio

import pytest

from runkeel import failpoints
from runkeel.errors import RunkeelError
from runkeel.messages.catalog import COMMAND_NAMES
from tests.integration.brokers.rig import Intake, Rig, event, numbered, until

TRACEPARENT = "00-" + "1" * 32 + "-" + "2" * 16 + "-01"


async def test_commands_published_before_the_first_worker_are_served_in_order_and_removed(rig):
    broker, intake, bodies = await rig.adapter(), Intake(), numbered(300)
    await rig.stock.publish("run", *bodies)
    await broker.prepare()
    stop = await rig.consume(broker, intake)
    await intake.has(*bodies)
    await stop()
    assert intake.bodies == bodies
    await rig.backlog_is(0)


async def test_every_command_arrives_under_its_name_with_its_own_id(rig):
    broker, intake = await rig.adapter(), Intake()
    await rig.consume(broker, intake)
    for command in COMMAND_NAMES:
        await broker.send(command, command.encode())
    await intake.has(*(command.encode() for command in COMMAND_NAMES))
    assert all(delivery.body.decode() == delivery.command for delivery in intake.deliveries)
    assert len({delivery.id for delivery in intake.deliveries} - {None}) == len(COMMAND_NAMES)


async def test_junk_and_the_trace_header_are_handed_over_untouched(rig):
    broker, intake = await rig.adapter(), Intake()
    junk = [b"", b"{not json", b"\xff\x00\xfe", b"[" * 100_000]
    await rig.stock.publish("run", *junk)
    await rig.stock.publish("run", b"traced", headers={"traceparent": TRACEPARENT})
    await rig.consume(broker, intake)
    await intake.has(b"traced")
    assert intake.bodies == [*junk, b"traced"]
    assert [delivery.traceparent for delivery in intake.deliveries] == [None] * 4 + [TRACEPARENT]


async def test_a_handler_that_fails_keeps_its_command_and_blocks_no_other(rig, monkeypatch):
    broker, tries, points = await rig.adapter(), [], []
    monkeypatch.setattr(failpoints, "hook", points.append)

    async def handle(delivery):
        tries.append(delivery.body)
        if delivery.body == b"first" and b"second" not in tries:
            raise OSError("no database")

    await rig.stock.publish("run", b"first", b"second")
    await rig.consume(broker, handle)
    await until(lambda: points.count("ack.after") == 2)
    assert tries == [b"first", b"second", b"first"]
    assert points == ["ack.before", "ack.after"] * 2


async def test_events_are_stored_in_order_and_reach_each_listener(rig):
    broker, bodies = await rig.adapter(), numbered(100)
    await broker.publish(event(b"earlier"))
    async with broker.events() as first, broker.events() as second:
        # A wait that times out leaves the listener working.
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(first), 0.01)
        await asyncio.gather(*(broker.publish(event(body)) for body in bodies))
        assert await rig.stock.events() == [b"earlier", *bodies]
        for listener in (first, second):
            assert [await anext(listener) for _ in bodies] == bodies


async def test_a_reply_goes_to_its_token_and_needs_nobody_to_be_there(rig):
    broker = await rig.adapter()
    await rig.expect_replies("caller")
    await broker.publish(event(b"mine", reply_to="caller"))
    await broker.publish(event(b"theirs", reply_to="gone"))
    assert await rig.stock.replies("caller") == [b"mine"]
    assert await rig.stock.events() == [b"mine", b"theirs"]


async def test_the_largest_event_is_delivered_and_a_larger_one_harms_nothing(rig):
    broker = await rig.adapter()
    largest = b"x" * broker.max_event_bytes
    with pytest.raises(RunkeelError, match="over the broker's"):
        await broker.publish(event(largest + b"x"))
    await broker.publish(event(largest, reply_to="t" * 64))
    assert await rig.stock.events() == [largest]


async def test_two_namespaces_do_not_mix(rig):
    async with Rig(rig.name, rig.server) as other:
        intakes = {rig: Intake(), other: Intake()}
        for each, intake in intakes.items():
            broker = await each.adapter()
            await each.consume(broker, intake)
            await broker.publish(event(each.namespace.encode()))
        for each, intake in intakes.items():
            await each.stock.publish("run", each.namespace.encode())
            await intake.has(each.namespace.encode())
        for each, intake in intakes.items():
            assert intake.bodies == await each.stock.events() == [each.namespace.encode()]


async def test_an_unprepared_broker_says_what_to_run_and_confirms_nothing(rig):
    broker = await rig.adapter(prepare=False)
    assert "runkeel migrate" in (await broker.diagnose())[0].message
    with pytest.raises(RunkeelError, match="runkeel migrate"):
        await broker.send("run", b"{}")


@pytest.mark.brokers("nats", "rabbitmq", "redis")
async def test_a_prepared_broker_has_nothing_to_fix(rig):
    brokers = [await rig.adapter(prepare=False) for _ in range(2)]
    await asyncio.gather(*(broker.prepare() for broker in brokers))
    assert await brokers[0].diagnose() == []


@pytest.mark.brokers("nats", "rabbitmq", "redis")
async def test_workers_share_the_commands(rig):
    sender, intakes = await rig.adapter(), [Intake(), Intake()]
    for intake in intakes:
        await rig.consume(await rig.adapter(), intake)
    for body in numbered(100):
        await sender.send("run", body)
    await until(lambda: sum(len(intake.bodies) for intake in intakes) == 100)
    assert min(len(intake.bodies) for intake in intakes) >= 20
