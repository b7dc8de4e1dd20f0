"""The images and files that came with a request.

An address on another host is only shown: neither the console nor the browser fetches it.
"""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes

from sqlalchemy.ext.asyncio import AsyncConnection
from starlette.responses import Response

from runkeel.core.request import InputAttachment
from runkeel.core.uploads import UPLOAD_URL
from runkeel.store import journal, runs, uploads
from runkeel_console.context import PageContext, not_found
from runkeel_console.rendering import address, file_response

# These cannot hold a script, as an SVG can. Anything else is only ever downloaded.
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@dataclass(frozen=True, kw_only=True)
class ShownAttachment:
    """What a page says about one attachment."""

    name: str
    link: str | None = None  # Where the console serves it, if it has the content.
    is_picture: bool = False
    size: int | None = None
    elsewhere: str | None = None  # Its address, if it is on another host.


async def of_run(connection: AsyncConnection, tenant: str, run_id: str) -> list[ShownAttachment]:
    """Return the attachments of a run's request, in order."""
    shown = []
    for number, attachment in enumerate(await _attachments(connection, tenant, run_id), 1):
        url, name = attachment.url, attachment.filename
        unnamed = f"{attachment.type.capitalize()} {number}"
        if UPLOAD_URL.fullmatch(url):
            upload = (await uploads.find(connection, tenant, [url])).get(url)
            if upload is None:
                shown.append(ShownAttachment(name=name or unnamed))
                continue
            name, media_type, size = name or upload.filename, upload.media_type, upload.size
        elif url.startswith("data:"):
            media_type, content = _inline_content(url)
            size = len(content)
        else:
            shown.append(ShownAttachment(name=name or unnamed, elsewhere=url))
            continue
        link = address("/attachment", tenant=tenant, id=run_id, number=str(number))
        is_picture = media_type in _PICTURES
        shown.append(
            ShownAttachment(name=name or unnamed, link=link, is_picture=is_picture, size=size)
        )
    return shown


async def download_attachment(ctx: PageContext) -> Response:
    tenant, run_id = ctx.tenant_and_id("attachment")
    async with ctx.snapshot() as connection:
        numbered = enumerate(await _attachments(connection, tenant, run_id), 1)
        attachment = {str(number): each for number, each in numbered}.get(ctx.query("number") or "")
        if attachment is None:
            raise not_found("attachment")
        if attachment.url.startswith("data:"):
            return _served(*_inline_content(attachment.url), attachment.filename)
        if UPLOAD_URL.fullmatch(attachment.url):
            for upload in await uploads.read(connection, tenant, [attachment.url]):
                name = attachment.filename or upload.filename
                return _served(upload.media_type, upload.content, name)
    raise not_found("attachment")


async def _attachments(
    connection: AsyncConnection, tenant: str, run_id: str
) -> Sequence[InputAttachment]:
    row = await runs.find(connection, tenant, run_id)
    requested = await journal.first_entry(connection, row.id) if row else None
    return (requested.request.attachments or ()) if requested else ()


def _inline_content(url: str) -> tuple[str, bytes]:
    """Return the media type and the content of a `data:` URL. One that is malformed is empty."""
    header, _, payload = url.removeprefix("data:").partition(",")
    try:
        content = unquote_to_bytes(payload)
        if header.endswith(";base64"):
            content = base64.b64decode(content)
    except ValueError:
        return "", b""
    return header.partition(";")[0].lower(), content


def _served(media_type: str, content: bytes, name: str | None) -> Response:
    shown_as = media_type if media_type in _PICTURES else None
    return file_response(content, name or "attachment", shown_as=shown_as)
