"""`runkeel submit --attach`: uploading files, and adding them to requests."""

from collections.abc import Sequence
from pathlib import Path

from runkeel.client.client import Client
from runkeel.core.jsontext import Json
from runkeel.core.uploads import MAX_UPLOAD_BYTES, is_image, media_type_of
from runkeel.errors import RunkeelError
from runkeel.messages.reading import Rejected
from runkeel.textfiles import read_bytes


async def attach(client: Client, paths: Sequence[Path], requests: Sequence[Json]) -> None:
    """Add the files to the attachments of each request. Each is uploaded once for a tenant."""
    for path in paths:
        content = read_bytes(path, MAX_UPLOAD_BYTES)
        kind = "image" if is_image(media_type_of(path.name) or "") else "file"
        for tenant in {request["tenant"] for request in requests}:
            try:
                url = await client.upload(content, filename=path.name, tenant=tenant)
            except Rejected as error:
                raise RunkeelError(f"{path}: {error}") from None
            for request in requests:
                if request["tenant"] == tenant:
                    attached = request.get("attachments", [])
                    request["attachments"] = [*attached, {"type": kind, "url": url}]
