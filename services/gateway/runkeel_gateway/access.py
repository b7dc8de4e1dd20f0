"""What a route works with: the user, and the checks on what that user may reach."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Annotated

import anyio
from fastapi import Depends, Request

from runkeel import Client, Rejected
from runkeel.client.queries import DEFAULT_TURNS
from runkeel.reports.readings import RunDetails, RunOverview, SessionTranscript
from runkeel.users import User
from runkeel_gateway.errors import unknown
from runkeel_gateway.limits import GatewayLimits, UserKey, key_of
from runkeel_gateway.logins import Login
from runkeel_gateway.upload_memory import UploadMemory

_CHECK_SECONDS = 1


class OpenStreams:
    """The count of a gateway's open streams, in all and for each user."""

    def __init__(self, limits: GatewayLimits) -> None:
        self.limits = limits
        self.is_closing = False
        self._by_user: Counter[UserKey] = Counter()
        self.total = 0

    @contextmanager
    def hold(self, user: User) -> Iterator[None]:
        """Count one stream for as long as the block lasts, or refuse it."""
        key = key_of(user)
        most = self.limits.max_streams_per_user
        if user.role != "service" and self._by_user[key] >= most:
            raise Rejected("too_many_streams", f"you have {most} streams open: close one first")
        if self.total >= self.limits.max_streams:
            raise Rejected("too_many_streams", "the gateway has no room for another stream")
        self._by_user[key] += 1
        self.total += 1
        try:
            yield
        finally:
            self.total -= 1
            self._by_user[key] -= 1
            if not self._by_user[key]:
                del self._by_user[key]

    async def close(self) -> None:
        """Have every stream end in good order, and give them a moment in which to do so."""
        self.is_closing = True
        with anyio.move_on_after(3 * _CHECK_SECONDS):
            while self.total:
                await asyncio.sleep(0.05)


@dataclass(frozen=True, kw_only=True)
class Access:
    """One request from a user who has been let in."""

    login: Login
    client: Client
    streams: OpenStreams
    upload_memory: UploadMemory
    # What is entered here is left once the response has been sent, or its reader has gone.
    until_sent: AsyncExitStack

    @property
    def user(self) -> User:
        return self.login.user

    @property
    def limits(self) -> GatewayLimits:
        return self.streams.limits

    def tenant(self, named: object = None) -> str:
        """Return the tenant to act in: the one named, or else the user's only one, or `default`."""
        own = self.user.tenants
        if named is None:
            named = own[0] if own and len(own) == 1 else "default"
        if not isinstance(named, str) or not self.user.can_see(named):
            raise Rejected("not_allowed", "tenant: name one of your own")
        return named

    def require_agent(self, agent: str) -> None:
        if self.user.agents is not None and agent not in self.user.agents:
            raise Rejected("not_allowed", "agent: it is not open to you")

    async def require_run(self, tenant: str, run_id: str) -> RunDetails:
        """Return a run that the user may reach, in full, or refuse.

        An end user reaches no child, because its input and output have passed no guardrail.
        """
        run = await self.client.get(run_id, tenant=tenant)
        if run is None or not self.reaches(run) or (self.user.is_end_user and run.parent_run_id):
            raise unknown("run", "run_id")
        if run.pause and not self.user.can_see(run.pause.tenant):
            # The reason for a pause over all tenants may tell of another tenant.
            return run.model_copy(update={"pause": run.pause.model_copy(update={"reason": None})})
        return run

    async def session(
        self, tenant: str, session_id: str, *, before: str | None = None, limit: int = DEFAULT_TURNS
    ) -> SessionTranscript:
        """Return those of a session's latest turns that the user may reach, in full."""
        session = await self.client.session(session_id, tenant=tenant, before=before, limit=limit)
        turns = [turn for turn in session.turns if self.reaches(turn)]
        is_anothers = bool(session.turns) and not turns
        cursor = None if is_anothers else session.earlier_cursor
        return session.model_copy(update={"turns": turns, "earlier_cursor": cursor})

    def reaches(self, run: RunOverview) -> bool:
        """Return whether the user may have a run of their tenant that is no other run's child."""
        return not self.user.is_end_user or run.requested_by == self.user.name

    def seconds_to_wait(self, asked: float | None) -> float:
        """Return the `wait` that a request asked for, or the short default, or refuse it."""
        if asked is not None and asked > (most := self.limits.max_wait_seconds):
            raise Rejected("invalid_request", f"wait: the limit is {most:g} seconds")
        return self.limits.confirm_seconds if asked is None else asked

    @asynccontextmanager
    async def while_let_in(self, request: Request | None = None) -> AsyncIterator[None]:
        """Cut a long block short, with `Rejected`, once its user is changed or the gateway stops.

        Given a request whose body has been read, it does so also once the sender has gone.
        """

        async def watch() -> None:
            while True:
                await asyncio.sleep(_CHECK_SECONDS)
                has_gone = request is not None and await request.is_disconnected()
                if has_gone or self.streams.is_closing or not self.login.still_holds():
                    cut_off.reschedule(0)
                    return

        try:
            async with asyncio.timeout(None) as cut_off:
                watching = asyncio.create_task(watch())
                try:
                    yield
                finally:
                    watching.cancel()
        except TimeoutError:
            if not cut_off.expired():
                raise
            if self.streams.is_closing:
                raise Rejected("unavailable", "the gateway is stopping: try again") from None
            raise _rights_changed() from None

    def require_same_rights(self) -> None:
        """Refuse a request whose user has been changed or removed since it was let in."""
        if not self.login.still_holds():
            raise _rights_changed()

    def hold_stream(self) -> None:
        """Count this request as an open stream until its response ends, or refuse it."""
        self.until_sent.enter_context(self.streams.hold(self.user))


def _rights_changed() -> Rejected:
    return Rejected("unauthorized", "your token or your rights have changed")


async def _access_of(request: Request) -> Access:
    access: Access = request.state.runkeel_access
    return access


# The type of a route's parameter. The router has let the user in by then.
Admitted = Annotated[Access, Depends(_access_of)]
