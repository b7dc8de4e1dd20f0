"""`RUNKEEL_EVENT_CONTENT_TYPE`, and the two readers of events that disagree about it."""

import json

import aio_pika
import pytest
from cloudevents.core.bindings import rabbitmq as sdk
from cloudevents.core.exceptions import BaseCloudEventException
from faststream.confluent import KafkaBroker, Topic
from faststream.nats import JStream, NatsBroker
from faststream.rabbit import RabbitBroker, RabbitExchange, RabbitQueue

from runkeel import Event
from runkeel.brokers.registry import open_broker
from tests.integration.brokers.rig import event, until
from tests.integration.data.site import Site

CLOUDEVENTS = "application/cloudevents+json"


async def run_through_a_worker(rig, tmp_path, **settings):
    """Complete the run `one`. A `Client` must be able to read its event."""
    site = Site(tmp_path, f"sqlite:///{tmp_path}/runs.db", rig.server.url, rig.namespace)
    await (await rig.enter_async_context(site)).prepare()
    async with site.serving(**settings):
        await site.client.submit("clerk", "hello", run_id="one", reply_to="caller")
        await site.event("run.finished", run_id="one")


async def next_for_the_sdk(rig, queue_name):
    async with await aio_pika.connect(rig.server.url) as connection:
        queue = await (await connection.channel()).get_queue(queue_name)
        message = await until(lambda: queue.get(fail=False, no_ack=True))
    return sdk.RabbitMQMessage(dict(message.headers), message.content_type, message.body)


async def subscribe_with_faststream(rig, routing_key="events.#", **options):
    """Return the list that a typed handler fills with what is routed to `routing_key`."""
    await rig.adapter()
    broker, received = RabbitBroker(rig.server.url, logger=None), []
    exchange, key = RabbitExchange(rig.namespace, declare=False), f"{rig.namespace}.{routing_key}"

    @broker.subscriber(RabbitQueue(f"{rig.namespace}.own", routing_key=key), exchange, **options)
    async def handle(event: Event):
        received.append(event)

    rig.push_async_callback(broker.stop)
    await broker.start()
    return received


@pytest.mark.brokers("rabbitmq")
async def test_by_default_faststream_decodes_an_event_and_the_sdk_has_to_be_told(rig, tmp_path):
    received = await subscribe_with_faststream(rig)
    await run_through_a_worker(rig, tmp_path)
    message = await next_for_the_sdk(rig, f"{rig.namespace}.events")

    assert (await until(lambda: received))[0].subject == "one"
    assert message.content_type == "application/json"
    assert sdk.from_structured_event(message).get_subject() == "one"
    with pytest.raises(BaseCloudEventException):
        sdk.from_rabbitmq_event(message)


@pytest.mark.brokers("rabbitmq")
async def test_with_the_setting_the_sdk_reads_an_event_and_faststream_needs_a_decoder(
    rig, tmp_path
):
    undecoded = []

    async def as_json(message, faststreams_own):
        undecoded.append((message.content_type, await faststreams_own(message)))
        return json.loads(message.body)

    replies = await subscribe_with_faststream(rig, "replies.caller", decoder=as_json)
    await run_through_a_worker(rig, tmp_path, event_content_type=CLOUDEVENTS)
    message = await next_for_the_sdk(rig, f"{rig.namespace}.events")

    assert sdk.from_rabbitmq_event(message).get_subject() == "one"
    assert (await until(lambda: replies))[0].subject == "one"
    assert undecoded == [(CLOUDEVENTS, message.body)]


@pytest.mark.brokers("nats", pytest.param("kafka", marks=pytest.mark.slow))
async def test_the_setting_is_a_header_on_the_other_brokers(rig):
    await rig.adapter()
    adapter = open_broker(rig.server.url, rig.namespace, event_content_type=CLOUDEVENTS)
    rig.push_async_callback(adapter.close)
    await adapter.publish(event())
    if rig.name == "nats":
        broker = NatsBroker(rig.server.url, logger=None)
        stream = JStream(f"{rig.namespace.upper()}_EVENTS", declare=False)
        events = broker.subscriber(f"{rig.namespace}.events.>", stream=stream, pull_sub=True)
    else:
        address = rig.server.url.removeprefix("kafka://")
        broker = KafkaBroker(address, config={"enable.metrics.push": False}, logger=None)
        topic = Topic(f"{rig.namespace}.events", declare=False)
        events = broker.subscriber(topic, group_id=rig.namespace, auto_offset_reset="earliest")
    rig.push_async_callback(broker.stop)
    await broker.start()
    assert (await until(lambda: events.get_one(timeout=1))).content_type == CLOUDEVENTS
