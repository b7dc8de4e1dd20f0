"""Checking the uploads that a request names, and tying them to its run."""

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import RunRequested
from runkeel.core.uploads import MAX_UPLOAD_BYTES, UPLOAD_URL, is_image, uploads_among
from runkeel.messages.reading import Rejected
from runkeel.store import uploads


async def take_uploads(
    connection: AsyncConnection, row: int, requested: RunRequested, *, private: bool
) -> None:
    """Keep a new run's uploads for as long as it is kept, or raise `Rejected` if it may not.

    A `private` run may not use even those that are nobody's in particular.
    """
    request = requested.request
    urls = uploads_among(request.attachments)
    if not urls:
        return
    found = await uploads.find(connection, request.tenant, urls, lock=True)
    owners = [requested.requested_by] if private else [requested.requested_by, None]
    for position, attachment in enumerate(request.attachments or ()):
        if not UPLOAD_URL.fullmatch(attachment.url):
            continue
        upload, place = found.get(attachment.url), f"attachments.{position}"
        # One answer for both, so that nobody learns what another has uploaded.
        if upload is None or upload.requested_by not in owners:
            raise Rejected("unknown_upload", f"{place}.url: there is no such upload")
        if attachment.type == "image" and not is_image(upload.media_type):
            problem = f"the upload is {upload.media_type}, so it is a 'file'"
            raise Rejected("invalid_command", f"{place}.type: {problem}")
    total = sum(found[url].size for url in urls)
    if total > MAX_UPLOAD_BYTES:
        problem = f"the uploads are {total} bytes in all; the limit is {MAX_UPLOAD_BYTES}"
        raise Rejected("too_large", f"attachments: {problem}")
    await uploads.use(connection, row, found)
