"""A caller's connections: to the broker, and to the database if it has one."""

import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Self

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel import defaults
from runkeel.brokers.base import Broker
from runkeel.brokers.embedded import Embedded
from runkeel.brokers.registry import open_broker
from runkeel.errors import RunkeelError
from runkeel.store import schema, snapshots
from runkeel.store.database import Database

POOL_SIZE = 4  # Beside a broker.


class Connections:
    """A client's broker and database, which are opened and closed together."""

    def __init__(self, broker: Broker, db: Database | None, namespace: str) -> None:
        self.broker = broker
        self.db = db
        self.namespace = namespace

    @classmethod
    def to(cls, broker_url: str | None, database_url: str | None, namespace: str | None) -> Self:
        """Return connections that are not yet open. The environment fills in what is not given."""
        broker_url = broker_url or os.environ.get("RUNKEEL_BROKER_URL")
        database_url = database_url or os.environ.get("RUNKEEL_DATABASE_URL")
        namespace = namespace or os.environ.get("RUNKEEL_NAMESPACE") or defaults.NAMESPACE
        if broker_url:
            broker = open_broker(broker_url, namespace)
            return cls(
                broker, Database(database_url, size=POOL_SIZE) if database_url else None, namespace
            )
        db = Database(database_url or defaults.DATABASE_URL)
        return cls(Embedded(db), db, namespace)

    async def open(self) -> None:
        try:
            if self.db and isinstance(self.broker, Embedded):
                # The file is the queue, so a command can be sent before any worker has started.
                await schema.migrate(self.db, self.namespace)
            elif self.db:
                await schema.verify(self.db, self.namespace)
            await self.broker.connect()
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        await self.broker.close()
        if self.db:
            await self.db.close()

    @asynccontextmanager
    async def read(self, purpose: str) -> AsyncIterator[AsyncConnection]:
        """Yield a database connection. Where there is none, the error names `purpose`."""
        db = self._require_database(purpose)
        with schema.explained(db):
            async with db.read() as connection:
                yield connection

    def snapshot(self, purpose: str) -> AbstractAsyncContextManager[AsyncConnection]:
        """Do as `read` does, for several queries that have to see one moment."""
        return snapshots.snapshot(self._require_database(purpose))

    @asynccontextmanager
    async def write(self, purpose: str) -> AsyncIterator[AsyncConnection]:
        """Do as `read` does, for a write that stands alone."""
        db = self._require_database(purpose)
        with schema.explained(db):
            async with db.write() as connection:
                yield connection

    def _require_database(self, purpose: str) -> Database:
        if self.db is None:
            raise RunkeelError(f"{purpose} needs the database: set RUNKEEL_DATABASE_URL")
        return self.db
