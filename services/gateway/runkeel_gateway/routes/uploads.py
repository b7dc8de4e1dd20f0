"""The route that stores a file for a run to attach."""

from typing import Annotated

from fastapi import Query, Request
from pydantic import BaseModel

from runkeel import Rejected
from runkeel.messages.catalog import RunCommand
from runkeel_gateway import openapi
from runkeel_gateway.access import Admitted
from runkeel_gateway.bodies import FORM_TYPES, read_bytes, stated_media_type
from runkeel_gateway.commands import COMMANDS_OF_ROLE, labels_of
from runkeel_gateway.errors import JsonResponse
from runkeel_gateway.routing import TenantQuery, new_router

router = new_router()


class Uploaded(BaseModel):
    """A stored file. Its `url` is for a run's `attachments`."""

    url: str


@router.post(
    "/uploads",
    status_code=201,
    response_model=Uploaded,
    openapi_extra=openapi.request_body(
        {"type": "string", "format": "binary"}, "application/octet-stream"
    ),
)
async def upload(
    request: Request,
    access: Admitted,
    filename: Annotated[str | None, Query(max_length=255)] = None,
    tenant: TenantQuery = None,
) -> JsonResponse:
    """Store the file that is the body. Its type is the Content-Type, or else the filename's."""
    user, tenant = access.user, access.tenant(tenant)
    if RunCommand.name not in COMMANDS_OF_ROLE[user.role]:
        raise Rejected("not_allowed", f"the role {user.role} cannot upload")
    media_type = stated_media_type(request)
    if media_type in FORM_TYPES:
        problem = "send the file itself as the body, and not a form, with the file's Content-Type"
        raise Rejected("unsupported_media_type", problem)
    access.hold_stream()
    with access.upload_memory.hold(user) as take_room:
        content = await read_bytes(request, access, access.limits.max_upload_bytes, take_room)
        url = await access.client.upload(
            content, filename=filename, media_type=media_type, tenant=tenant, **labels_of(user)
        )
    return JsonResponse(Uploaded(url=url), 201)
