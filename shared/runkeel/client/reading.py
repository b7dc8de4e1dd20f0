"""The client's methods that read runs, waits and sessions from the database."""

from typing import Unpack

from runkeel.client.base import ClientBase
from runkeel.client.queries import (
    DEFAULT_TURNS,
    RunName,
    RunQuery,
    SessionQuery,
    WaitQuery,
    checked,
    for_listing,
)
from runkeel.reports import transcripts
from runkeel.reports.readings import (
    Listing,
    RunDetails,
    RunOverview,
    SessionTranscript,
    WaitDetails,
)
from runkeel.store import listings, runs
from runkeel.store.sessions import Session


class ReadingMethods(ClientBase):
    """The part of `Client` that reads the record. Each read is within one tenant."""

    async def get(self, run_id: str, *, tenant: str | None = None) -> RunDetails | None:
        """A run as it stands now, or None if no worker has stored it."""
        tenant = self._tenant_or_own(tenant)
        checked(RunName, {"tenant": tenant, "run_id": run_id})
        async with self._connections.snapshot("reading a run") as connection:
            row = await runs.find(connection, tenant, run_id)
            return None if row is None else await transcripts.read_run(connection, row)

    async def runs(self, **query: Unpack[RunQuery]) -> Listing[RunOverview]:
        """List runs, newest first. A run must match every filter that is given.

        Args:
            codes: It ended with one of these error codes.
            needs_person: It has an open wait, or one of its children has.
            failed_tool_calls: A tool call failed in it.
            requested_by: Spelt exactly as in the request. Children and retries inherit it.
            since: It was requested at or after this.
            until: It was requested before this.
            children: List child runs too.
            after: The `next_cursor` of the page before.
            limit: From 1 to 500, and 50 by default.
        """
        filters = for_listing(
            RunQuery, {**query, "tenant": self._tenant_or_own(query.get("tenant"))}
        )
        async with self._connections.read("listing runs") as connection:
            page = await listings.runs(connection, [filters.pop("tenant")], **filters)
        return Listing[RunOverview].model_validate(page)

    async def waits(self, **query: Unpack[WaitQuery]) -> Listing[WaitDetails]:
        """List the open approvals, questions and unknown outcomes, oldest first.

        Args:
            agent: The agent that asked.
            run_id: A root run. Its children's waits are included.
            session_id: Those of its turns, and of their children.
            requested_by: Those of the runs that this person requested.
            after: The `next_cursor` of the page before.
            limit: From 1 to 500, and 50 by default.
        """
        filters = for_listing(
            WaitQuery, {**query, "tenant": self._tenant_or_own(query.get("tenant"))}
        )
        async with self._connections.read("listing waits") as connection:
            page = await listings.waits(connection, [filters.pop("tenant")], **filters)
        return Listing[WaitDetails].model_validate(page)

    async def session(
        self,
        session_id: str,
        *,
        before: str | None = None,
        limit: int = DEFAULT_TURNS,
        tenant: str | None = None,
    ) -> SessionTranscript:
        """A session's latest turns, oldest first. One that does not exist has none.

        Args:
            before: The `earlier_cursor` of the later turns.
            limit: The most turns to give, from 1 to 100.
        """
        session = Session(self._tenant_or_own(tenant), session_id)
        checked(SessionQuery, {**session._asdict(), "before": before, "limit": limit})
        async with self._connections.snapshot("reading a session") as connection:
            return await transcripts.read_session(connection, session, before=before, limit=limit)
