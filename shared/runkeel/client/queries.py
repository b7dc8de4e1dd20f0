"""What the client's reads can be asked, with the limits of each parameter.

An application may pass on what its users typed, so nothing reaches the database unchecked.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from runkeel.core.times import micros
from runkeel.core.wire.fields import ExternalId, Id, Name, Time
from runkeel.errors import InvalidQuery
from runkeel.messages.problems import describe
from runkeel.reports.readings import RunStatus, WaitTopic
from runkeel.store.paging import LARGEST_PAGE

DEFAULT_TURNS = 20
MAX_TURNS = 100  # Each costs a read of its journal.
MAX_CODES = 50

PageSize = Annotated[int, Field(ge=1, le=LARGEST_PAGE)]
Cursor = Annotated[str, Field(max_length=500)]

_NO_TYPOS = ConfigDict(extra="forbid")


@with_config(_NO_TYPOS)
class RunQuery(TypedDict, total=False):
    """The filters of `runkeel runs`, and a page."""

    status: RunStatus | None
    codes: Annotated[Sequence[Id], Field(max_length=MAX_CODES)] | None
    needs_person: bool
    agent: Id | None
    agent_version: Id | None
    session_id: ExternalId | None
    batch: Id | None
    requested_by: Name | None
    failed_tool_calls: bool
    since: Time | None
    until: Time | None
    ended_since: Time | None
    ended_until: Time | None
    children: bool
    after: Cursor | None
    limit: PageSize
    tenant: Id | None


@with_config(_NO_TYPOS)
class WaitQuery(TypedDict, total=False):
    """The filters on open waits, and a page."""

    topic: WaitTopic | None
    agent: Id | None
    run_id: Id | None
    session_id: ExternalId | None
    requested_by: Name | None
    after: Cursor | None
    limit: PageSize
    tenant: Id | None


class RunName(TypedDict):
    """One run."""

    tenant: Id
    run_id: Id


class SessionQuery(TypedDict):
    """A page of one session's turns."""

    tenant: Id
    session_id: ExternalId
    before: Cursor | None
    limit: Annotated[int, Field(ge=1, le=MAX_TURNS)]


class PauseQuery(TypedDict):
    """A listing of pauses. With no tenants it is of all."""

    tenants: list[Id] | None
    limit: PageSize


def checked(query_type: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return a query's parameters in their own types, or raise `InvalidQuery`."""
    try:
        return _adapter(query_type).validate_python(given)
    except ValidationError as error:
        raise InvalidQuery(describe(error)) from None


def for_listing(query_type: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return a checked query as the keywords of a listing, whose times are in microseconds."""
    return {
        name: micros(value) if isinstance(value, datetime) else value
        for name, value in checked(query_type, given).items()
    }


@cache
def _adapter(query_type: type) -> TypeAdapter[dict[str, Any]]:
    return TypeAdapter(query_type)
