"""One broker in one namespace, with adapters on one side and a stock client on the other."""

import asyncio
import contextlib
import inspect
import itertools
import uuid

import aio_pika
import pamqp.frame

from runkeel.brokers.base import Outgoing
from runkeel.brokers.registry import open_broker
from tests.support.stock_clients import STOCK_CLIENTS

BROKERS = tuple(STOCK_CLIENTS)
_ids = itertools.count()


def event(body=b"{}", *, reply_to=None):
    return Outgoing("run.finished", body, id=str(next(_ids)), key="run-1", reply_to=reply_to)


def numbered(count):
    """Return `count` different bodies."""
    return [b"%d" % number for number in range(count)]


async def until(condition):
    """Wait for a condition, sync or async, to hold, and return its value."""
    async with asyncio.timeout(30):
        while True:
            value = condition()
            if inspect.isawaitable(value):
                value = await value
            if value:
                return value
            await asyncio.sleep(0.05)


async def run_side_by_side(scenario, rigs):
    """Enter all of `rigs`, which are given by name, and run a scenario in each at the same time."""

    async def run_in(name, rig):
        try:
            async with rig:
                await scenario(rig)
        except Exception as error:
            error.add_note(f"{scenario.__name__} on {name}")
            raise

    async with asyncio.TaskGroup() as group:
        for name, rig in rigs.items():
            group.create_task(run_in(name, rig))


async def publish_raw_to_nats(rig, frames: bytes):
    """Write protocol frames to the rig's server, which the Python client would refuse to send."""
    reader, writer = await asyncio.open_connection("127.0.0.1", rig.server.port)
    writer.write(b'CONNECT {"headers": true, "verbose": false}\r\n' + frames + b"PING\r\n")
    await reader.readuntil(b"PONG")
    writer.close()


async def publish_undecodable_to_rabbitmq(rig, monkeypatch):
    """Publish the commands 0 to 3, each with bytes that are not UTF-8 in another field."""
    # The Python client writes only UTF-8. Others let a program put any bytes there.
    marshal = pamqp.frame.marshal
    monkeypatch.setattr(
        pamqp.frame, "marshal", lambda *frame: marshal(*frame).replace(b"BINARY", b"\xff" * 6)
    )
    commands = [
        ("run", aio_pika.Message(b"0", correlation_id="BINARY")),
        ("run", aio_pika.Message(b"1", headers={"BINARY": 1})),
        ("run", aio_pika.Message(b"2", headers={"traceparent": "BINARY"})),
        ("BINARY", aio_pika.Message(b"3")),
    ]
    async with await aio_pika.connect(rig.server.url) as connection:
        exchange = await (await connection.channel()).get_exchange(rig.namespace)
        for command, message in commands:
            await exchange.publish(message, f"{rig.namespace}.commands.{command}")


class Intake:
    """A stand-in for the engine's intake. A command is committed once `open` is set."""

    def __init__(self, *, open=True):
        self.deliveries = []
        self.open = asyncio.Event()
        if open:
            self.open.set()

    async def __call__(self, delivery):
        self.deliveries.append(delivery)
        await self.open.wait()

    @property
    def bodies(self):
        return [delivery.body for delivery in self.deliveries]

    async def has(self, *bodies):
        """Wait until all of `bodies` have been handed over."""
        await until(lambda: set(bodies) <= set(self.bodies))


class Rig(contextlib.AsyncExitStack):
    """A fresh namespace on one server. Leaving it closes every adapter that it made."""

    def __init__(self, name, server):
        super().__init__()
        self.name = name
        self.server = server
        self.namespace = f"t{uuid.uuid4().hex[:12]}"
        self.stock = STOCK_CLIENTS[name](server.url, self.namespace)

    async def adapter(self, url=None, *, prepare=True):
        """Return a connected adapter. `url` may be that of a proxy in front of the server."""
        broker = open_broker(url or self.server.url, self.namespace)
        self.push_async_callback(broker.close)
        await broker.connect()
        if prepare:
            self.create_mock_topics()
            await broker.prepare()
        return broker

    def create_mock_topics(self):
        if self.name == "kafka":
            self.server.create_topics(self.namespace)

    async def expect_replies(self, token):
        if self.name == "kafka":
            self.server.create_topics(self.namespace, token)
        await self.stock.expect_replies(token)

    async def consume(self, broker, intake):
        """Start taking commands, and return a function that stops it."""
        task = asyncio.create_task(broker.consume(intake))

        async def stop():
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task

        self.push_async_callback(stop)
        await until(lambda: broker.ready)
        return stop

    async def backlog_is(self, count):
        async def reached():
            return await self.stock.backlog() == count

        await until(reached)

    @contextlib.asynccontextmanager
    async def outage(self):
        """Kill the server, and on leaving start it again with its disk."""
        await asyncio.to_thread(self.server.kill)
        try:
            yield
        finally:
            await asyncio.to_thread(self.server.start)
