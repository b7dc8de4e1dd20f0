"""What a page has to work with: the visitor, the database, the client and the templates."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple

import structlog
from sqlalchemy.ext.asyncio import AsyncConnection
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from runkeel import Client, Rejected, RunkeelError
from runkeel.core.jsontext import Json
from runkeel.core.times import timestamp
from runkeel.messages.fields import ID
from runkeel.store import listings
from runkeel.store.database import Database
from runkeel.store.snapshots import snapshot
from runkeel_console.rendering import render
from runkeel_console.users import User

log = structlog.get_logger()

CONFIRM_SECONDS = 10.0


class Notice(NamedTuple):
    """Why a command has not taken effect."""

    status: int
    title: str
    detail: str

    @property
    def pending(self) -> bool:
        return self.status == 202


@dataclass(frozen=True)
class Desk:
    request: Request
    user: User
    csrf: str
    form: dict[str, str]
    db: Database
    client: Client

    def read(self) -> AbstractAsyncContextManager[AsyncConnection]:
        return snapshot(self.db)

    def query(self, name: str) -> str | None:
        return self.request.query_params.get(name, "").strip() or None

    def named(self, what: str) -> tuple[str, str]:
        """The tenant and the id in the address. Another tenant's is as one that does not exist."""
        tenant, id = self.query("tenant") or "default", self.query("id") or ""
        if not (ID.fullmatch(tenant) and ID.fullmatch(id) and self.user.sees(tenant)):
            raise not_found(what)
        return tenant, id

    def tenants(self) -> listings.Tenants:
        """The user's tenants, narrowed to the one in the address if there is one."""
        if (asked := self.query("tenant")) is None:
            return self.user.tenants
        return [asked] if ID.fullmatch(asked) and self.user.sees(asked) else []

    async def page(self, template: str, notice: Notice | None = None, **values: Any) -> Response:
        async with self.read() as connection:
            waiting = sum((await listings.count_open(connection, self.user.tenants)).values())
        values.setdefault("source", f"{self.request.url.path}?{self.request.url.query}")
        values |= {"desk": self, "waiting": waiting, "now": timestamp(self.db.clock())}
        return render(template, notice.status if notice else 200, notice=notice, **values)

    async def send(self, command: str, fields: Json) -> Notice | None:
        """None once the command has taken effect."""
        notice = None
        try:
            # The client's own time-out starts once the broker has the command.
            async with asyncio.timeout(2 * CONFIRM_SECONDS):
                await self.client.send(command, fields, wait=CONFIRM_SECONDS)
        except Rejected as error:
            late = error.code == "too_late"
            title = "Too late: this changed nothing." if late else "Refused: this changed nothing."
            notice = Notice(409 if late else 422, title, error.message)
        except TimeoutError:
            detail = (
                "No worker has confirmed it yet. This page shows it as soon as one does. "
                "Sending it again is harmless, and tells you if it was refused."
            )
            notice = Notice(202, "Not confirmed yet.", detail)
        except RunkeelError as error:
            detail = f"It may not have been sent, and sending it again is harmless: {error}"
            notice = Notice(503, "The broker did not answer.", detail)
        named = {name: fields[name] for name in ("tenant", "run_id")}
        status = notice.status if notice else 200
        log.info("a command was sent", command=command, by=self.user.name, status=status, **named)
        return notice


Page = Callable[[Desk], Awaitable[Response]]


def not_found(what: str) -> HTTPException:
    return HTTPException(404, f"There is no such {what}, or you do not have access to its tenant.")
