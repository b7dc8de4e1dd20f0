"""Why a `retry` of a run would be refused. The command and the reports both ask here."""

from typing import Literal, NamedTuple

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.run import FORCED_ENDS
from runkeel.core.status import Status
from runkeel.store import turn_order, waits
from runkeel.store.rows import RunRow
from runkeel.store.sessions import Session


class Refusal(NamedTuple):
    """The error code that the command gets, and the reason."""

    code: Literal["not_allowed", "too_late"]
    reason: str


async def refusal(connection: AsyncConnection, run: RunRow) -> Refusal | None:
    """Return why the run cannot be retried, or None if it can."""
    if run.status != Status.FAILED:
        return Refusal("not_allowed", f"only a failed run is retried; it is {run.status}")
    if run.parent is not None:
        return Refusal("not_allowed", "a child is not retried on its own")
    if run.what_if_of:
        return Refusal("not_allowed", "a what-if is not retried: start another")
    if run.code in FORCED_ENDS:  # What it has already done may not all be in its journal.
        return Refusal("not_allowed", f"a run that ended as {run.code} cannot go on")
    if run.retried_as:  # Two continuations would each do what is left.
        return Refusal("too_late", f"it was already retried as {run.retried_as!r}")
    if run.erased:
        return Refusal("too_late", "the run's content was erased")
    if call_id := await waits.any_open(connection, run.tenant, run.run_id):
        return Refusal("not_allowed", f"first resolve {call_id}, whose outcome is unknown")
    session = Session(run.tenant, run.session_id) if run.session_id else None
    if session and await turn_order.has_gone_on(connection, session, run):
        return Refusal("too_late", "its session has gone on with a later run")
    return None
