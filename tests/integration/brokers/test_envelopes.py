"""A command whose envelope the client library cannot read blocks nothing either."""

import asyncio

import aio_pika
import pamqp.frame
import pytest

from tests.integration.brokers.rig import Intake


async def assert_served(rig, *bodies):
    broker, intake = await rig.adapter(), Intake()
    await rig.stock.publish("run", b"next")
    await rig.consume(broker, intake)
    await intake.has(*bodies, b"next")


@pytest.mark.brokers("nats")
async def test_nats_subjects_and_headers_that_are_not_text(rig):
    await rig.adapter()
    reader, writer = await asyncio.open_connection("127.0.0.1", rig.server.port)
    writer.write(b'CONNECT {"headers": true, "verbose": false}\r\n')
    subject = rig.namespace.encode() + b".commands."
    writer.write(b"PUB %s\xff 1\r\na\r\n" % subject)
    headers = [
        b"NATS/1.0\r\nA: \xff\r\n\r\n",
        b"NATS/1.0 \xff\r\n\r\n",
        b"NATS/1.0 408\r\n\r\n",
        b"x",
    ]
    for body, header in enumerate(headers):
        size = len(header)
        writer.write(b"HPUB %srun %d %d\r\n%s%d\r\n" % (subject, size, size + 1, header, body))
    writer.write(b"PING\r\n")
    await reader.readuntil(b"PONG")
    writer.close()
    await assert_served(rig, b"a", b"0", b"1", b"2", b"3")


@pytest.mark.brokers("rabbitmq")
async def test_rabbitmq_properties_and_routing_keys_that_are_not_text(rig, monkeypatch):
    await rig.adapter()
    # The Python client writes only UTF-8. Others let a program put any bytes there.
    marshal = pamqp.frame.marshal
    monkeypatch.setattr(
        pamqp.frame, "marshal", lambda *frame: marshal(*frame).replace(b"BINARY", b"\xff" * 6)
    )
    odd = [
        ("run", aio_pika.Message(b"0", correlation_id="BINARY")),
        ("run", aio_pika.Message(b"1", headers={"BINARY": 1})),
        ("run", aio_pika.Message(b"2", headers={"traceparent": "BINARY"})),
        ("BINARY", aio_pika.Message(b"3")),
    ]
    async with await aio_pika.connect(rig.server.url) as connection:
        exchange = await (await connection.channel()).get_exchange(rig.namespace)
        for command, message in odd:
            await exchange.publish(message, f"{rig.namespace}.commands.{command}")
    await assert_served(rig, b"0", b"1", b"2", b"3")
