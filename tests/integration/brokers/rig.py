"""One broker in one namespace, with adapters on one side and a stock client on the other."""

import asyncio
import contextlib
import inspect
import itertools
import uuid

from runkeel.brokers.base import Outgoing
from runkeel.brokers.registry import open_broker
from tests.support.stock_clients import STOCK_CLIENTS

BROKERS = tuple(STOCK_CLIENTS)
_ids = itertools.count()


def event(body=b"{}", *, reply_to=None):
    return Outgoing("run.finished", body, id=str(next(_ids)), key="run-1", reply_to=reply_to)


def numbered(count):
    return [b"%d" % number for number in range(count)]


async def until(condition):
    """Wait for a condition, sync or async, to hold, and return its value."""
    async with asyncio.timeout(30):
        while True:
            value = condition()
            if value := (await value if inspect.isawaitable(value) else value):
                return value
            await asyncio.sleep(0.05)


class Intake:
    """Stands where the engine's intake does. A command is committed once `open` is set."""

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
        await until(lambda: set(bodies) <= set(self.bodies))


class Rig(contextlib.AsyncExitStack):
    def __init__(self, name, server):
        super().__init__()
        self.name = name
        self.server = server
        self.namespace = f"t{uuid.uuid4().hex[:12]}"
        self.stock = STOCK_CLIENTS[name](server.url, self.namespace)

    async def adapter(self, url=None, *, prepare=True):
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
        """The server is killed, and comes back with its disk."""
        await asyncio.to_thread(self.server.kill)
        try:
            yield
        finally:
            await asyncio.to_thread(self.server.start)
