"""Why live messages do not all pass through FastStream, in the manner of `test_bypasses.py`."""

import inspect

import pytest
from faststream.nats import NatsBroker
from faststream.rabbit import RabbitBroker
from faststream.redis import RedisBroker


def test_nats_subscribes_to_one_subject():
    assert inspect.signature(NatsBroker.subscriber).parameters["subject"].annotation is str


def test_rabbitmq_publishes_on_one_channel():
    assert "channel" not in inspect.signature(RabbitBroker.publish).parameters


@pytest.mark.brokers("redis")
async def test_redis_takes_a_connection_for_each_channel(rig):
    broker = RedisBroker(rig.server.url, logger=None, graceful_timeout=None)
    subscribers = [broker.subscriber(f"{rig.namespace}.live.{number}") for number in range(3)]
    rig.push_async_callback(broker.stop)
    await broker.start()
    assert len({subscriber.subscription.connection for subscriber in subscribers}) == 3
