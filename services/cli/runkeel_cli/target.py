"""Where a command goes and who sends it, and the decorator that gives a command those flags."""

import asyncio
import functools
import getpass
import inspect
import sys
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import typer

from runkeel import defaults
from runkeel.errors import RunkeelError
from runkeel_cli import exits, options

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection

    from runkeel.client.client import Client
    from runkeel.store.database import Database
    from runkeel.store.listings import Page
    from runkeel.store.rows import RunRow

    Listing = Callable[..., Coroutine[Any, Any, Page]]

_ARRIVAL_SECONDS = 5

Command = Callable[..., Coroutine[Any, Any, int | None]]


@dataclass
class Target:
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
    def one_tenant(self) -> str:
        return self.tenant or "default"

    @property
    def tenants(self) -> list[str] | None:
        return [self.tenant] if self.tenant else None

    @property
    def person(self) -> str:
        try:
            return self.by or (self.signing_key and self.signing_key.stem) or getpass.getuser()
        except (KeyError, OSError):  # A container's user often has no name.
            raise RunkeelError("say who you are with --by") from None

    @property
    def has_database(self) -> bool:
        return bool(self.database_url or not self.broker_url)

    def client(self) -> "Client":
        from runkeel.client.client import Client

        return Client(
            self.broker_url,
            self.database_url,
            namespace=self.namespace,
            tenant=self.one_tenant,
            signing_key=self.signing_key,
        )

    @asynccontextmanager
    async def read(self) -> AsyncIterator["AsyncConnection"]:
        from runkeel.store import schema
        from runkeel.store.database import Database
        from runkeel.store.snapshots import snapshot

        if not self.has_database:
            raise RunkeelError("this needs the database too: set RUNKEEL_DATABASE_URL")
        if self._db is None:
            self._db = Database(self.database_url or defaults.DATABASE_URL, size=2)
            await schema.verify(self._db, self.namespace)
        async with snapshot(self._db) as connection:
            yield connection

    async def run(self, run_id: str, *, just_sent: bool = False) -> "RunRow":
        """With `just_sent`, a request that may still be on its way is given time to arrive."""
        from runkeel.store import listings, runs

        deadline = time.monotonic() + _ARRIVAL_SECONDS * just_sent
        while True:
            async with self.read() as connection:
                if row := await runs.find(connection, self.one_tenant, run_id):
                    return row
                others = (await listings.runs(connection, self.tenants, run_id=run_id)).items
            others = [other for other in others if other["tenant"] != self.one_tenant]
            if time.monotonic() >= deadline:
                break
            await asyncio.sleep(0.1)
        hint = f": try --tenant {others[0]['tenant']}" if others else ""
        raise RunkeelError(f"the tenant {self.one_tenant!r} has no run {run_id!r}{hint}")

    async def listing(self, query: "Listing", limit: int, **filters: Any) -> list[dict[str, Any]]:
        """The first `limit` items of one of the store's listings, or with 0 all of them."""
        from runkeel.store import listings

        async with self.read() as connection:
            pages = functools.partial(query, connection, **{"tenants": self.tenants} | filters)
            return [item async for item in listings.every(pages, limit or None)]

    async def waits(self, **filters: Any) -> list[dict[str, Any]]:
        from runkeel.store import listings

        return await self.listing(listings.waits, 0, **filters)

    async def close(self) -> None:
        if self._db:
            await self._db.close()


def command(
    app: typer.Typer, *, signed: bool = False, name: str | None = None
) -> Callable[[Command], Command]:
    """Register an async function, whose first parameter is given the `Target`."""
    shared = [f for f in fields(Target) if signed or f.name not in ("by", "signing_key")]

    def register(function: Command) -> Command:
        @functools.wraps(function)
        def call(**flags: Any) -> None:
            target = Target(**{f.name: flags.pop(f.name) for f in shared})
            raise typer.Exit(asyncio.run(_run(function, target, flags)))

        own = list(inspect.signature(function).parameters.values())[1:]
        added = [
            inspect.Parameter(
                f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=f.type
            )
            for f in shared
        ]
        call.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        app.command(name)(call)
        return function

    return register


async def _run(function: Command, target: Target, flags: dict[str, Any]) -> int:
    import structlog

    from runkeel.messages.fields import ID
    from runkeel.messages.reading import Rejected
    from runkeel_cli.terminal import cause, complain, print_json

    # By default the adapters' logs would go to standard output, among the results.
    structlog.configure(
        wrapper_class=structlog.make_filtering_bound_logger("warning"),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
    for name, value in (flags | {"tenant": target.tenant}).items():
        # An empty filter would otherwise match everything, as when a shell variable is unset.
        if (
            value is not None
            and name.endswith(("_id", "agent", "tenant"))
            and not ID.fullmatch(value)
        ):
            raise RunkeelError(f"{name}: {value[:80]!r} is not an id")
    try:
        return await function(target, **flags) or exits.OK
    except Rejected as error:
        refusal = {"code": error.code, "message": error.message}
        if target.json:
            print_json({"error": refusal}, one_line=True)
        complain(f"refused: {cause(refusal, target.one_tenant)}")
        return exits.REFUSED
    finally:
        await target.close()
