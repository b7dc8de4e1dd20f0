"""The routes that read runs, waits and sessions."""

from typing import Annotated, Any, cast, get_type_hints

from fastapi import Query
from pydantic import BaseModel, create_model

from runkeel import Rejected
from runkeel.client.queries import DEFAULT_TURNS, MAX_TURNS, RunQuery, WaitQuery
from runkeel.core.jsontext import Json
from runkeel.core.wire.fields import ExternalId, Id
from runkeel.reports.readings import (
    Listing,
    Reading,
    RunDetails,
    RunOverview,
    SessionTranscript,
    WaitDetails,
)
from runkeel_gateway.access import Access, Admitted
from runkeel_gateway.errors import JsonResponse, unknown
from runkeel_gateway.routing import TenantQuery, new_router
from runkeel_gateway.views import OwnRun, OwnRunDetails, OwnSession, OwnWait

router = new_router()

# Any other filter would tell an end user of something that they are not shown.
_END_USER_FILTERS = (
    *("tenant", "status", "codes", "needs_person", "topic", "agent", "run_id", "session_id"),
    *("since", "until", "ended_since", "ended_until", "after", "limit"),
)


def _parameters_of(query: type) -> type[BaseModel]:
    """Return one of the client's queries as a model, whose fields FastAPI reads from an address."""
    hints = get_type_hints(query, include_extras=True)
    fields: dict[str, Any] = {name: (hint | None, None) for name, hint in hints.items()}
    # Any other parameter is ignored, because it may be for the application's login.
    return create_model(query.__name__, **fields)


RunParameters = _parameters_of(RunQuery)
WaitParameters = _parameters_of(WaitQuery)


@router.get("/runs", response_model=Listing[RunOverview] | Listing[OwnRun])
async def list_runs(
    access: Admitted,
    query: Annotated[RunParameters, Query()],  # type: ignore[valid-type]
) -> JsonResponse:
    """List runs, newest first."""
    page = await access.client.runs(**cast(RunQuery, _filters(access, query)))
    return _shown(access, page, Listing[OwnRun])


@router.get("/runs/{run_id:path}", response_model=RunDetails | OwnRunDetails)
async def read_run(run_id: Id, access: Admitted, tenant: TenantQuery = None) -> JsonResponse:
    """Read a run as it stands now."""
    return _shown(access, await access.require_run(access.tenant(tenant), run_id), OwnRunDetails)


@router.get("/waits", response_model=Listing[WaitDetails] | Listing[OwnWait])
async def list_waits(
    access: Admitted,
    query: Annotated[WaitParameters, Query()],  # type: ignore[valid-type]
) -> JsonResponse:
    """List the open approvals, questions and unknown outcomes, oldest first."""
    page = await access.client.waits(**cast(WaitQuery, _filters(access, query)))
    return _shown(access, page, Listing[OwnWait])


@router.get("/sessions/{session_id:path}", response_model=SessionTranscript | OwnSession)
async def read_session(
    session_id: ExternalId,
    access: Admitted,
    tenant: TenantQuery = None,
    before: Annotated[str | None, Query(description="An `earlier_cursor`.")] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_TURNS)] = DEFAULT_TURNS,
) -> JsonResponse:
    """Read a session's latest turns, oldest first."""
    session = await access.session(access.tenant(tenant), session_id, before=before, limit=limit)
    if not (session.turns or session.earlier_cursor or before):
        raise unknown("session", "session_id")
    return _shown(access, session, OwnSession)


def _filters(access: Access, query: BaseModel) -> Json:
    """Return the filters that were given, within the user's tenant and an end user's own runs."""
    filters = query.model_dump(exclude_none=True)
    if access.user.is_end_user:
        for name in filters:
            if name not in _END_USER_FILTERS:
                raise Rejected("not_allowed", f"{name}: an end user cannot give it")
        filters["requested_by"] = access.user.name
    return filters | {"tenant": access.tenant(filters.get("tenant"))}


def _shown(access: Access, whole: Reading, to_end_users: type[Reading]) -> JsonResponse:
    return JsonResponse(to_end_users.model_validate(whole) if access.user.is_end_user else whole)
