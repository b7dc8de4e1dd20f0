"""What a page works with: the visitor, the request, the database and the client."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, NamedTuple

from sqlalchemy.ext.asyncio import AsyncConnection
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from runkeel import Client, Rejected, RunkeelError
from runkeel.core.jsontext import Json
from runkeel.core.times import timestamp
from runkeel.core.wire.fields import ID, fits_id_field
from runkeel.logs import log
from runkeel.store import listings, pause_listings, runs
from runkeel.store.database import Database
from runkeel.store.rows import RunRow
from runkeel.store.schema import Unreachable
from runkeel.store.snapshots import snapshot
from runkeel.users import User
from runkeel_console.rendering import render

CONFIRM_SECONDS = 10.0
SEND_SECONDS = 20.0
# This is enough for the largest arguments, with every byte percent-encoded.
MAX_FORM_BYTES = 2 * 1024 * 1024
_LOOK_SECONDS = 0.5

Condition = Callable[[], Awaitable[bool]]


class Notice(NamedTuple):
    """A message on a page that says why a command has not taken effect."""

    status: int  # The page's HTTP status.
    title: str
    detail: str

    @property
    def is_pending(self) -> bool:
        """Whether the command was sent, and may yet take effect."""
        return self.status == HTTPStatus.ACCEPTED


@dataclass(frozen=True, kw_only=True)
class PageContext:
    """One request from a user who has been let in. Templates get it as `ctx`."""

    request: Request
    user: User
    csrf_token: str
    form: dict[str, str]
    db: Database
    client: Client

    def snapshot(self) -> AbstractAsyncContextManager[AsyncConnection]:
        """Open a connection that sees one state of the database."""
        return snapshot(self.db)

    def query(self, name: str) -> str | None:
        """Return a parameter of the address, or None if it is missing or blank."""
        return self.request.query_params.get(name, "").strip() or None

    def tenant_and_id(self, noun: str, field: str = "run_id") -> tuple[str, str]:
        """Return the tenant and the id in the address. The id is of the form that `field` has.

        A tenant that the user may not see gets the same 404 as an id that does not exist.
        """
        tenant = self.query("tenant") or "default"
        item_id = self.query("id") or ""
        if not (
            ID.fullmatch(tenant) and fits_id_field(field, item_id) and self.user.can_see(tenant)
        ):
            raise not_found(noun)
        return tenant, item_id

    async def find_run(self, connection: AsyncConnection) -> RunRow:
        """Return the run that the address names, or raise a 404."""
        row = await runs.find(connection, *self.tenant_and_id("run"))
        if row is None:
            raise not_found("run")
        return row

    def selected_tenants(self) -> listings.Tenants:
        """Return the user's tenants, narrowed to the one in the address if there is one."""
        tenant = self.query("tenant")
        if tenant is None:
            return self.user.tenants
        return [tenant] if ID.fullmatch(tenant) and self.user.can_see(tenant) else []

    async def render(
        self,
        template: str,
        *,
        notice: Notice | None = None,
        refresh_from: str | None = None,
        **values: Any,
    ) -> Response:
        """Render a page, with the values that every page needs.

        The page's script polls the address `refresh_from`, which by default is the page's own.
        """
        async with self.snapshot() as connection:
            open_by_topic = await listings.count_open(connection, self.user.tenants)
            paused = await pause_listings.in_force(connection, self.user.tenants)
            paused = await pause_listings.as_seen_by(connection, self.user.tenants, paused)
        return render(
            template,
            notice.status if notice else 200,
            ctx=self,
            notice=notice,
            refresh_from=refresh_from or f"{self.request.url.path}?{self.request.url.query}",
            waiting=sum(open_by_topic.values()),
            paused=paused,
            now=timestamp(self.db.clock()),
            **values,
        )

    def without_other_agents(self, refusal: str) -> str:
        """Cut a worker's list of all agents off a refusal, unless the user sees all tenants."""
        return refusal if self.user.tenants is None else refusal.partition("; there are: ")[0]

    async def send(
        self, command: str, fields: Json, *, has_begun: Condition | None = None
    ) -> Notice | None:
        """Send a command. Return None once it has taken effect, and otherwise say why not.

        For an effect that can take long, it is enough that it `has_begun`.
        """
        notice = await self._send(command, fields, has_begun)
        log.info(
            "a command was sent",
            command=command,
            by=self.user.name,
            status=notice.status if notice else 200,
            tenant=fields.get("tenant"),
            run_id=fields.get("run_id"),
        )
        return notice

    async def _send(self, command: str, fields: Json, has_begun: Condition | None) -> Notice | None:
        # The client's own time-out starts only once the broker has the command.
        time_for_the_broker = asyncio.timeout(SEND_SECONDS + CONFIRM_SECONDS)
        try:
            async with time_for_the_broker:
                sending = self.client.send(command, fields, wait=CONFIRM_SECONDS)
                await (_wait_unless(has_begun, sending) if has_begun else sending)
        except Rejected as error:
            if error.code == "too_late":
                return Notice(409, "Too late: this changed nothing.", error.message)
            reason = self.without_other_agents(error.message)
            return Notice(422, "Refused: this changed nothing.", reason)
        except TimeoutError as error:
            if time_for_the_broker.expired():
                return broker_failed(error)
            detail = (
                "No worker has confirmed it yet. This page shows it as soon as one does. "
                "Sending it again is harmless, and tells you if it was refused."
            )
            return Notice(202, "Not confirmed yet.", detail)
        except Unreachable:  # From `has_begun`. The broker is not to blame.
            raise
        except RunkeelError as error:
            return broker_failed(error)
        return None


PageHandler = Callable[[PageContext], Awaitable[Response]]


async def _wait_unless(condition: Condition, work: Awaitable[object]) -> None:
    """Wait for some work, and give it up as soon as a condition holds."""
    task = asyncio.ensure_future(work)
    try:
        while not (await asyncio.wait([task], timeout=_LOOK_SECONDS))[0]:
            if await condition():
                return
        task.result()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def read_form(request: Request) -> dict[str, str]:
    async with request.form(max_files=0, max_part_size=MAX_FORM_BYTES) as form:
        # A browser sends every line end as CRLF.
        return {name: str(value).replace("\r\n", "\n") for name, value in form.items()}


def broker_failed(error: RunkeelError | TimeoutError) -> Notice:
    """Return the notice for a command that the broker refused, or did not say that it has."""
    cause = str(error) or "The broker did not answer in time"
    return Notice(503, "It may not have been sent.", f"{cause}. Sending it again is harmless.")


def not_found(noun: str) -> HTTPException:
    causes = "It may have been erased, or be of a tenant that you cannot see."
    return HTTPException(404, f"There is no such {noun}. {causes}")
