"""A message whose envelope the client library cannot read is served, and blocks no other."""

import logging

import pytest

from runkeel.brokers import nats_connection
from runkeel.brokers.in_flight import MAX_IN_FLIGHT
from tests.integration.brokers.rig import (
    Intake,
    event,
    numbered,
    publish_raw_to_nats,
    publish_undecodable_to_rabbitmq,
    until,
)

TRACED = {"traceparent": "00-" + "1" * 32 + "-" + "2" * 16 + "-01"}


async def assert_served(rig, *bodies):
    """Assert that a worker is handed `bodies`, and a command that is published after them."""
    broker, intake = await rig.adapter(), Intake()
    await rig.stock.publish("run", b"next")
    await rig.consume(broker, intake)
    await intake.has(*bodies, b"next")
    return intake


@pytest.mark.brokers("nats")
async def test_nats_subjects_and_headers_that_are_not_text(rig):
    await rig.adapter()
    subject = rig.namespace.encode() + b".commands."
    frames = b"PUB %s\xff 1\r\na\r\n" % subject
    headers = [
        b"NATS/1.0\r\nA: \xff\r\n\r\n",
        b"NATS/1.0 \xff\r\n\r\n",
        b"NATS/1.0 408\r\n\r\n",
        b"x",
    ]
    for body, header in enumerate(headers):
        size = len(header)
        frames += b"HPUB %srun %d %d\r\n%s%d\r\n" % (subject, size, size + 1, header, body)
    await publish_raw_to_nats(rig, frames)
    intake = await assert_served(rig, b"a", b"0", b"1", b"2", b"3")
    assert intake.bodies[:6] == [b"a", b"0", b"1", b"2", b"3", b"next"]
    await rig.backlog_is(0)


@pytest.mark.brokers("nats")
async def test_a_nats_command_read_from_the_stream_is_the_same_as_when_it_was_delivered(rig):
    holder, successor = Intake(open=False), Intake()
    await rig.consume(await rig.adapter(), holder)
    await rig.stock.publish("run", b"held", *numbered(MAX_IN_FLIGHT - 1), headers=TRACED)
    await until(lambda: len(holder.deliveries) == MAX_IN_FLIGHT)
    # The holder has no room, so this goes to the other worker, which then reads the stream.
    await rig.consume(await rig.adapter(), successor)
    await publish_raw_to_nats(rig, b"PUB %s.commands.\xff 1\r\na\r\n" % rig.namespace.encode())
    await successor.has(b"a")
    assert holder.deliveries[0].traceparent == TRACED["traceparent"]
    assert holder.deliveries[0] in successor.deliveries


@pytest.mark.brokers("nats")
async def test_nats_recovers_even_if_the_clients_log_is_switched_off(rig, monkeypatch):
    monkeypatch.setattr(logging.getLogger("nats.aio.client"), "disabled", True)
    monkeypatch.setattr(nats_connection, "TIMEOUT", 0.5)
    await rig.adapter()
    await publish_raw_to_nats(rig, b"PUB %s.commands.\xff 1\r\na\r\n" % rig.namespace.encode())
    await assert_served(rig, b"a")
    await rig.backlog_is(0)


@pytest.mark.brokers("nats")
async def test_a_nats_listener_goes_past_an_event_whose_subject_is_not_text(rig):
    listening, publishing = await rig.adapter(), await rig.adapter()
    await publishing.publish(event(b"earlier"))
    async with listening.events() as events:
        await publish_raw_to_nats(rig, b"PUB %s.events.\xff 1\r\na\r\n" % rig.namespace.encode())
        await publishing.publish(event(b"next"))
        assert [await anext(events), await anext(events)] == [b"a", b"next"]
        await publishing.publish(event(b"last"))
        assert await anext(events) == b"last"


@pytest.mark.brokers("rabbitmq")
async def test_rabbitmq_properties_and_routing_keys_that_are_not_text(rig, monkeypatch):
    await rig.adapter()
    await publish_undecodable_to_rabbitmq(rig, monkeypatch)
    await assert_served(rig, b"0", b"1", b"2", b"3")


@pytest.mark.brokers("kafka")
async def test_kafka_headers_that_are_not_text(rig):
    await rig.adapter()
    await rig.stock.publish("run", b"0", headers={"traceparent": b"\xff", "other": b"\xff"})
    await assert_served(rig, b"0")
