"""What a command works with: the shared flags, a client, and the database.

The store and the client are imported where they are used, so that `runkeel --help` stays quick.
"""

import asyncio
import getpass
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from runkeel import defaults
from runkeel.errors import RunkeelError
from runkeel_cli import options

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection

    from runkeel.client.client import Client
    from runkeel.store.database import Database
    from runkeel.store.paging import Item, Page
    from runkeel.store.rows import RunRow
    from runkeel.store.summaries import WaitSummary

_ARRIVAL_SECONDS = 5
_ARRIVAL_POLL_SECONDS = 0.1


@dataclass
class CommandContext:
    """Where a command goes and who sends it. Each field is a flag that the commands share."""

    json: options.Json = False
    tenant: options.Tenant = None
    broker_url: options.BrokerUrl = None
    database_url: options.DatabaseUrl = None
    namespace: options.Namespace = None
    by: options.By = None
    signing_key: options.SigningKey = None

    def __post_init__(self) -> None:
        self._db: Database | None = None

    @property
    def tenant_or_default(self) -> str:
        """The tenant that an id on the command line belongs to."""
        return self.tenant or "default"

    @property
    def listed_tenants(self) -> list[str] | None:
        """The tenants that a listing covers. None means all of them."""
        return [self.tenant] if self.tenant else None

    @property
    def sender_name(self) -> str:
        """The `by` of a command: the flag, or else the signing key's name, or else the login."""
        if self.by:
            return self.by
        if self.signing_key and self.signing_key.stem:
            return self.signing_key.stem
        try:
            return getpass.getuser()
        except (KeyError, OSError):  # A container's user often has no name.
            raise RunkeelError("say who you are with --by") from None

    @property
    def has_database(self) -> bool:
        """False if only a broker was named. With neither, the default SQLite file is used."""
        return bool(self.database_url or not self.broker_url)

    def client(self) -> "Client":
        """Return a new client, to be opened with `async with`."""
        from runkeel.client.client import Client

        return Client(
            self.broker_url,
            self.database_url,
            namespace=self.namespace,
            tenant=self.tenant_or_default,
            signing_key=self.signing_key,
        )

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator["AsyncConnection"]:
        """Yield a connection that sees one state of the database."""
        from runkeel.store.snapshots import snapshot

        async with snapshot(await self.database()) as connection:
            yield connection

    async def database(self) -> "Database":
        """Return the database, which is opened on first use."""
        from runkeel.store import schema
        from runkeel.store.database import Database

        if not self.has_database:
            raise RunkeelError("this needs the database too: set RUNKEEL_DATABASE_URL")
        if self._db is None:
            self._db = Database(self.database_url or defaults.DATABASE_URL, size=2)
            await schema.verify(self._db, self.namespace)
        return self._db

    async def require_run(self, run_id: str, *, may_be_in_transit: bool = False) -> "RunRow":
        """Return a run's row, or raise an error that names another tenant which has that id.

        With `may_be_in_transit`, a request that was just sent is given time to arrive.
        """
        from runkeel.store import listings, runs

        tenant = self.tenant_or_default
        deadline = time.monotonic() + (_ARRIVAL_SECONDS if may_be_in_transit else 0)
        while True:
            async with self.snapshot() as connection:
                if row := await runs.find(connection, tenant, run_id):
                    return row
                same_id = await listings.runs(connection, self.listed_tenants, run_id=run_id)
            if time.monotonic() >= deadline:
                break
            await asyncio.sleep(_ARRIVAL_POLL_SECONDS)
        other_tenants = [run.tenant for run in same_id.items if run.tenant != tenant]
        hint = f": try --tenant {other_tenants[0]}" if other_tenants else ""
        raise RunkeelError(f"the tenant {tenant!r} has no run {run_id!r}{hint}")

    async def list_items(
        self, listing: Callable[..., Awaitable["Page[Item]"]], limit: int = 0, **filters: Any
    ) -> list["Item"]:
        """Return the first `limit` items of one of the store's listings, or with 0 all of them."""
        from runkeel.store.paging import collect

        filters.setdefault("tenants", self.listed_tenants)
        async with self.snapshot() as connection:
            return await collect(partial(listing, connection, **filters), limit or None)

    async def is_still_open(self, wait: "WaitSummary") -> bool:
        """Return whether nobody has settled the wait since it was listed."""
        from runkeel.store import listings

        return bool(await self.list_items(listings.waits, wait_id=wait.id))

    async def close(self) -> None:
        if self._db:
            await self._db.close()
