"""A namespace on any kind of broker, or in embedded mode, as its clients see it."""

from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count

from runkeel import Client
from runkeel.brokers.base import Outgoing
from runkeel.messages.envelopes import EventDraft
from runkeel.messages.events import RunStarted
from tests.integration.brokers.rig import Rig

_ids = count()


class Site(AsyncExitStack):
    """A namespace on one kind of broker, in which a test publishes events and opens clients."""

    def __init__(self, name, server, folder):
        super().__init__()
        self.name = name
        self.rig = server and Rig(name, server)
        self.database_url = f"sqlite:///{folder / name}.db"
        self.where = {"database_url": self.database_url}
        if server:
            self.where = {"broker_url": server.url, "namespace": self.rig.namespace}

    async def __aenter__(self):
        if self.rig:
            await self.enter_async_context(self.rig)
            self.broker = await self.rig.adapter()
        else:
            client = await self.enter_async_context(Client(**self.where))
            self.broker = client._connections.broker
        return self

    async def publish(self, *run_ids, tenant="default"):
        """Publish an event for each run, all under one key so that Kafka keeps their order."""
        for run_id in run_ids:
            draft = EventDraft(RunStarted(tenant=tenant, run_id=run_id), at=next(_ids))
            await self.publish_body(draft.body("runkeel").encode())

    async def publish_body(self, body):
        await self.broker.publish(Outgoing("run.started", body, id=str(next(_ids)), key="key"))

    @asynccontextmanager
    async def listener(self, name="notifier", **filters):
        """Yield the durable events of a new client, as after a restart."""
        async with Client(**self.where) as client, client.events(durable=name, **filters) as events:
            yield events

    async def create(self, name="notifier", **filters):
        async with self.listener(name, **filters):
            pass
