"""Reading a request's body: after the login, within limits, and never from another site's form."""

import asyncio
from collections.abc import AsyncIterator, Callable

from fastapi import Request
from starlette.requests import ClientDisconnect

from runkeel import Rejected
from runkeel.core import jsontext
from runkeel.core.jsontext import Json
from runkeel_gateway.access import Access

FORM_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data")
# A page on any site can make a browser send these, with the user's cookies and with no preflight.
_CROSS_SITE_TYPES = (*FORM_TYPES, "text/plain", "")


def stated_media_type(request: Request) -> str:
    stated = request.headers.get("content-type", "")
    return stated.partition(";")[0].strip().lower()


def refuse_cross_site_form(request: Request) -> None:
    """Refuse a POST that another site could have made a logged-in browser send."""
    if request.method != "POST" or stated_media_type(request) not in _CROSS_SITE_TYPES:
        return
    has_token = request.headers.get("authorization", "").lower().startswith("bearer ")
    if not has_token and request.headers.get("sec-fetch-site") != "same-origin":
        problem = "a form on another site could have sent this: give another Content-Type"
        raise Rejected("not_allowed", problem)


async def read_bytes(
    request: Request, access: Access, max_bytes: int, take_room: Callable[[int], None] | None = None
) -> bytes:
    """Return the body, and stop reading one that is too long, whatever its headers claim.

    The sender decides when a body ends, which may be long after the login. So its time has a limit,
    and the user's rights are checked again at its end.
    """
    too_large = Rejected("too_large", f"the body is over the limit of {max_bytes} bytes")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    body = bytearray()
    parts = request.stream()
    try:
        async with asyncio.timeout(access.limits.max_stream_seconds):
            while part := await _next_part(parts, access.limits.stall_seconds):
                if len(body) + len(part) > max_bytes:
                    raise too_large
                if take_room:
                    take_room(len(part))
                body += part
    except (TimeoutError, ClientDisconnect):
        raise Rejected("too_slow", "the rest of the body did not come") from None
    access.require_same_rights()
    return bytes(body)


async def _next_part(parts: AsyncIterator[bytes], seconds: float) -> bytes:
    # Python 3.11's `wait_for` loses a cancellation that comes with a part, and so the outer limit.
    async with asyncio.timeout(seconds):
        return await anext(parts, b"")


async def read_json(request: Request, access: Access) -> Json:
    """Return the JSON object in the body, read as strictly as a worker reads a command."""
    if stated_media_type(request) != "application/json":
        raise Rejected("unsupported_media_type", "send JSON, with Content-Type: application/json")
    raw = await read_bytes(request, access, access.limits.max_body_bytes)
    try:
        body = jsontext.parse(raw, mark_rounded=True)
    except jsontext.TooDeep as error:
        raise Rejected("too_large", f"the body is {error}") from None
    except ValueError as error:
        raise Rejected("invalid_request", f"the body is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise Rejected("invalid_request", "the body must be a JSON object")
    return body
