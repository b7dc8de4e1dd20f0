"""FastStream used on its own, with none of runkeel, for the tests of the bypasses."""

import asyncio
import subprocess
import sys
import textwrap

from faststream import AckPolicy, confluent
from faststream.nats import JStream, NatsBroker
from faststream.rabbit import RabbitBroker
from faststream.redis import RedisBroker, StreamSub

from runkeel.brokers.raw_messages import RAW_MESSAGES

# How long to watch for something that is not meant to happen. A slow machine cannot fail that.
QUIET_SECONDS = 1


def record(subscriber):
    """Give a subscriber a handler, and return the list of what it receives."""
    received = []

    @subscriber
    async def handle(message):
        received.append(message)

    return received


def faststream_broker(rig, url=None, **options):
    """Return a FastStream broker for the rig's server, which is stopped with the rig."""
    url = url or rig.server.url
    options |= {"logger": None, "graceful_timeout": None}
    if rig.name == "nats":
        broker = NatsBroker(url, **options)
    elif rig.name == "rabbitmq":
        broker = RabbitBroker(url, **options)
    elif rig.name == "redis":
        broker = RedisBroker(url, **options)
    else:
        address = url.removeprefix("kafka://")
        config = {"enable.metrics.push": False}
        broker = confluent.KafkaBroker(address, config=config, **options)

    async def stop():
        # Several tests leave it broken, and then it raises.
        await asyncio.gather(broker.stop(), return_exceptions=True)

    rig.push_async_callback(stop)
    return broker


def pull_commands(rig, broker):
    """Return FastStream's pull subscriber for the workers' consumer."""
    return broker.subscriber(
        f"{rig.namespace}.commands.>",
        stream=JStream(f"{rig.namespace.upper()}_COMMANDS", declare=False),
        durable="workers",
        pull_sub=True,
        ack_policy=AckPolicy.MANUAL,
        **RAW_MESSAGES,
    )


def read_commands(rig, broker, command, **stream_options):
    """Return FastStream's subscriber for one command's Redis stream."""
    name = f"{rig.namespace}.commands.{command}"
    stream = StreamSub(name, group="workers", consumer="runkeel", **stream_options)
    return broker.subscriber(stream=stream, ack_policy=AckPolicy.MANUAL, **RAW_MESSAGES)


async def run_program(source, *arguments):
    """Run Python in a process of its own, and return what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)]
    done = await asyncio.to_thread(
        subprocess.run, command, capture_output=True, text=True, timeout=120
    )
    assert done.stdout, done.stderr
    return done.stdout.splitlines()
