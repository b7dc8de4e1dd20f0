"""The client's method for uploads."""

import asyncio
import re
from typing import Annotated, Unpack

from pydantic import StringConstraints, ValidationError

from runkeel.client.base import ClientBase
from runkeel.client.options import UploadOptions
from runkeel.core.uploads import MAX_UPLOAD_BYTES, Upload, media_type_of
from runkeel.core.wire.fields import ExternalId, Id, Name, Strict
from runkeel.messages.problems import describe
from runkeel.messages.reading import Rejected
from runkeel.store import uploads

# Of one person's uploads that no run has used, so that an end user cannot fill the database.
MAX_UNUSED_BYTES = 10 * MAX_UPLOAD_BYTES

_MEDIA_TYPE = re.compile(r"[a-z0-9.+_-]{1,127}/[a-z0-9.+_-]{1,127}")
_ANY_BYTES = "application/octet-stream"  # What HTTP clients send when they do not know.


class _Labels(Strict):
    """What a caller says about an upload."""

    tenant: Id
    requested_by: Name | None = None
    data_subject: ExternalId | None = None
    filename: Annotated[str, StringConstraints(max_length=255)] | None = None
    media_type: str | None = None


class UploadMethods(ClientBase):
    """The part of `Client` that stores files for requests to attach."""

    async def upload(self, data: bytes, **options: Unpack[UploadOptions]) -> str:
        """Store a file of up to 20 MiB, and return its `url` for `attachments`.

        Its media type is by default that of the filename's extension. With `requested_by`, only
        runs that have the same one may use it. Raises `Rejected` for a file that cannot be taken.
        """
        self._require_open()
        try:
            labels = _Labels.model_validate(
                options | {"tenant": self._tenant_or_own(options.get("tenant"))}
            )
        except ValidationError as error:
            raise Rejected("invalid_command", describe(error)) from None
        filename = _printable(labels.filename or "") or None
        upload = Upload(
            tenant=labels.tenant,
            requested_by=labels.requested_by,
            data_subject=labels.data_subject,
            filename=filename,
            content=_require_content(data),
            media_type=_require_media_type(labels.media_type, filename),
        )
        url = await asyncio.to_thread(lambda: upload.url)  # It hashes all the content.
        async with self._connections.write("an upload") as connection:
            if upload.requested_by is not None:
                _require_room(await uploads.unused_bytes_beside(connection, upload) + len(data))
            await uploads.add(connection, upload)
        return url


def _printable(filename: str) -> str:
    """Return a name with plain spaces for what cannot be shown, which real files' names do have."""
    return "".join(each if each.isprintable() else " " for each in filename).strip()


def _require_content(data: bytes) -> bytes:
    if not isinstance(data, bytes | bytearray):
        raise Rejected("invalid_command", f"data: must be bytes, not {type(data).__name__}")
    if not data:
        raise Rejected("invalid_command", "the file is empty")
    if len(data) > MAX_UPLOAD_BYTES:
        raise Rejected("too_large", f"the file is over {MAX_UPLOAD_BYTES >> 20} MiB")
    return bytes(data)


def _require_media_type(given: str | None, filename: str | None) -> str:
    """Return the type that was given, without its parameters, or else that of the filename."""
    media_type: str | None = (given or "").partition(";")[0].strip().lower()
    if media_type in ("", _ANY_BYTES):
        media_type = media_type_of(filename or "")
    if media_type is None:
        problem = "name the file with a known extension, such as .jpg or .pdf, or give media_type"
        raise Rejected("invalid_command", f"the kind of file is not known: {problem}")
    if not _MEDIA_TYPE.fullmatch(media_type):
        raise Rejected("invalid_command", "media_type: must be one such as image/png")
    return media_type


def _require_room(unused_bytes: int) -> None:
    if unused_bytes > MAX_UNUSED_BYTES:
        limit = f"{MAX_UNUSED_BYTES >> 20} MiB"
        raise Rejected("too_large", f"one person may have {limit} of uploads that no run has used")
