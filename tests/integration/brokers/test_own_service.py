"""A team's own FastStream service takes a worker's events as typed handler parameters."""

import asyncio

from faststream import FastStream
from faststream.confluent import KafkaBroker, Topic
from faststream.nats import JStream, NatsBroker
from faststream.rabbit import RabbitBroker, RabbitExchange, RabbitQueue
from faststream.redis import RedisBroker, StreamSub

from runkeel import Event, RunFinished
from tests.integration.brokers.rig import until
from tests.integration.data.site import Site


def subscribe_to_events(rig):
    """Return a broker and its subscriber to the events, as the guide to FastStream gives them."""
    url, namespace = rig.server.url, rig.namespace
    if rig.name == "nats":
        broker = NatsBroker(url, logger=None)
        stream = JStream(f"{namespace.upper()}_EVENTS", declare=False)
        subject = f"{namespace}.events.>"
        return broker, broker.subscriber(subject, stream=stream, durable="billing", pull_sub=True)
    if rig.name == "rabbitmq":
        broker = RabbitBroker(url, logger=None)
        queue = RabbitQueue(f"{namespace}.billing", routing_key=f"{namespace}.events.#")
        return broker, broker.subscriber(queue, RabbitExchange(namespace, declare=False))
    if rig.name == "redis":
        broker = RedisBroker(url, logger=None)
        stream = StreamSub(f"{namespace}.events", group="billing", consumer="one")
        return broker, broker.subscriber(stream=stream)
    broker = KafkaBroker(
        url.removeprefix("kafka://"), config={"enable.metrics.push": False}, logger=None
    )
    topic = Topic(f"{namespace}.events", declare=False)
    return broker, broker.subscriber(topic, group_id=namespace, auto_offset_reset="earliest")


async def test_handlers_take_the_envelope_or_its_data_as_models(rig, postgres, tmp_path):
    database_url = await asyncio.to_thread(postgres.create_database)
    rig.push_async_callback(asyncio.to_thread, postgres.drop_database, database_url)
    site = Site(tmp_path, database_url, rig.server.url, rig.namespace)
    await rig.enter_async_context(site)
    rig.create_mock_topics()
    await site.prepare()
    broker, events = subscribe_to_events(rig)
    finished, others = [], []

    async def is_run_finished(message):
        return (await message.decode())["type"] == "runkeel.run.finished"

    @events(filter=is_run_finished)
    async def on_run_finished(id: str, data: RunFinished):
        finished.append(data)

    @events
    async def on_any_other(event: Event):
        others.append(event)

    async with FastStream(broker, logger=None), site.serving():
        result = await site.run("hello", progress=True)
        await until(lambda: finished and others)
    assert isinstance(finished[0], RunFinished)
    assert (finished[0].run_id, finished[0].output) == (result.run_id, "hello")
    assert finished[0].usage.steps == 1
    assert isinstance(others[0], Event)
    assert (others[0].name, others[0].subject) == ("run.started", result.run_id)
