"""Commands as FastStream's publishers and the CloudEvents SDK send them."""

from cloudevents.core.bindings import amqp, http, kafka, rabbitmq
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent
from faststream.confluent import KafkaBroker
from faststream.nats import NatsBroker
from faststream.rabbit import RabbitBroker, RabbitExchange
from faststream.redis import RedisBroker

from runkeel.messages.reading import read_command
from tests.integration.brokers.rig import Intake, until

RUN = {"run_id": "r", "agent": "a", "input": "café"}
TRACEPARENT = f"00-{'1' * 32}-{'2' * 16}-01"


def faststream_publisher(rig):
    """Return a FastStream broker, and the arguments with which it publishes a `run` command."""
    url, address = rig.server.url, f"{rig.namespace}.commands.run"
    if rig.name == "nats":
        return NatsBroker(url, logger=None), {"subject": address}
    if rig.name == "redis":
        return RedisBroker(url, logger=None), {"stream": address}
    if rig.name == "rabbitmq":
        exchange = RabbitExchange(rig.namespace, declare=False)
        return RabbitBroker(url, logger=None), {"routing_key": address, "exchange": exchange}
    config = {"enable.metrics.push": False}
    return KafkaBroker(url.removeprefix("kafka://"), config=config, logger=None), {"topic": address}


def binary_cloud_events():
    """Return the body and the headers that each of the SDK's bindings writes in binary mode."""
    attributes = {"id": "1", "source": "/shop", "type": "ask", "traceparent": TRACEPARENT}
    event = CloudEvent(attributes | {"datacontenttype": "application/json"}, RUN)
    for_http, for_rabbitmq, for_kafka, for_amqp = (
        binding.to_binary(event, JSONFormat()) for binding in (http, rabbitmq, kafka, amqp)
    )
    return [
        (for_http.body, for_http.headers),
        (for_rabbitmq.body, for_rabbitmq.headers),
        (for_kafka.value, {name: value.decode() for name, value in for_kafka.headers.items()}),
        (
            for_amqp.application_data,
            {n: str(v) for n, v in for_amqp.application_properties.items()},
        ),
    ]


async def test_each_is_read_with_its_trace_context(side_by_side):
    async def scenario(rig):
        intake = Intake()
        await rig.consume(await rig.adapter(), intake)
        messages = [(RUN, {"traceparent": TRACEPARENT}), *binary_cloud_events()]
        publisher, destination = faststream_publisher(rig)
        async with publisher:
            for body, headers in messages:
                await publisher.publish(body, headers=headers, **destination)
            await until(lambda: len(intake.deliveries) == len(messages))
        for delivery in intake.deliveries:
            received = read_command(delivery.command, delivery.body, delivery.traceparent)
            assert (received.command.input, received.traceparent) == ("café", TRACEPARENT)

    await side_by_side(scenario)
