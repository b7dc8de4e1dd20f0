"""Uploads: files that are stored once, and that requests and journals name by a URL."""

import base64
import hashlib
import mimetypes
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath

from runkeel.core.jsontext import digest
from runkeel.core.request import InputAttachment
from runkeel.core.transcript import Message, with_parts_withdrawn

# Of one upload, and of all those in one prompt. As base64 it fits a request of 32 MB.
MAX_UPLOAD_BYTES = 20 * 1024 * 1024
UPLOAD_URL = re.compile(r"upload:[0-9a-f]{32}")


@dataclass(frozen=True, kw_only=True)
class Upload:
    """A file, and whose it is."""

    tenant: str
    requested_by: str | None = None  # If it is set, only runs that this person asks for may use it.
    data_subject: str | None = None
    filename: str | None = None
    media_type: str
    content: bytes = field(repr=False)

    @cached_property
    def url(self) -> str:
        """Its name, which is the same each time, so that a repeated request stays the same."""
        labels = [self.tenant, self.requested_by, self.data_subject, self.filename, self.media_type]
        return f"upload:{digest([*labels, hashlib.sha256(self.content).hexdigest()])[:32]}"

    def inline(self) -> InputAttachment:
        """Return it as an attachment that holds the content itself."""
        return InputAttachment(
            type="image" if is_image(self.media_type) else "file",
            url=f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}",
            filename=self.filename,
        )


def media_type_of(filename: str) -> str | None:
    """Return the media type that a file's extension stands for, if it is a known one."""
    return mimetypes.guess_type(f"file{PurePath(filename).suffix}", strict=False)[0]


def is_image(media_type: str) -> bool:
    return media_type.startswith("image/")


def uploads_among(attachments: Iterable[InputAttachment] | None) -> list[str]:
    """Return the URL of each attachment that is an upload."""
    return [each.url for each in attachments or () if UPLOAD_URL.fullmatch(each.url)]


def uploads_in(messages: Iterable[Message]) -> list[str]:
    """Return the URLs of the uploads that are attached to any of the messages."""
    return [url for each in messages if each.attachments for url in uploads_among(each.attachments)]


def messages_to_fill(messages: Sequence[Message], sizes: Mapping[str, int]) -> list[Message]:
    """Return the latest messages that have uploads, as far back as one prompt has room for those.

    `sizes` has the bytes of each upload that still exists.
    """
    chosen, room = [], MAX_UPLOAD_BYTES
    for message in reversed(messages):
        urls = uploads_among(message.attachments)
        if urls and all(url in sizes for url in urls):
            room -= sum(sizes[url] for url in urls)
            if room < 0:
                break
            chosen.append(message)
    return chosen


def with_content(
    attachment: InputAttachment, contents: Mapping[str, InputAttachment]
) -> InputAttachment:
    """Return an attachment with its content in place of its URL, if `contents` has that."""
    stored = contents.get(attachment.url, attachment)
    return replace(attachment, url=stored.url, filename=attachment.filename or stored.filename)


def fill_in(
    messages: Iterable[Message], contents: Mapping[str, InputAttachment]
) -> dict[int, Message]:
    """Return copies of the messages that have the content of their uploads, by their indexes.

    A message is left out if `contents` lacks any of its uploads.
    """
    return {
        message.index: _filled(message, contents)
        for message in messages
        if all(url in contents for url in uploads_among(message.attachments))
    }


def _filled(message: Message, contents: Mapping[str, InputAttachment]) -> Message:
    attachments = [with_content(each, contents) for each in message.attachments or ()]
    return replace(message, attachments=attachments, wire=None)


def as_sent(messages: Sequence[Message], filled_copies: Mapping[int, Message]) -> list[Message]:
    """Return the messages with no upload's URL left, which would mean nothing to a provider.

    One that has no filled copy under its index tells the model that its attachments are gone.
    """
    return [
        (filled_copies.get(message.index) or with_parts_withdrawn(message))
        if uploads_among(message.attachments)
        else message
        for message in messages
    ]


def advice_on_size(command: bytes) -> str:
    """Return what to add to the error about a command that is too large, if uploads would help."""
    if b'"attachments"' in command and b'"data:' in command:
        return ". Send an attachment as an upload: see Client.upload, or runkeel submit --attach"
    return ""
