"""The limits on what one request, and one user, can take of a gateway."""

import math
from dataclasses import dataclass

from runkeel.errors import DefinitionError
from runkeel.users import User

UserKey = tuple[str, tuple[str, ...] | None]


def key_of(user: User) -> UserKey:
    """Return what a user's share is counted under. Two tenants may each have a user of one name."""
    return (user.name, user.tenants)


@dataclass(frozen=True, kw_only=True)
class GatewayLimits:
    """The limits of one gateway process.

    Args:
        max_body_bytes: The size limit of a JSON body, and of the command that it becomes. The
            default fits a default NATS server.
        max_upload_bytes: The size limit of an upload. The limit of `Client.upload` holds too.
        max_upload_memory_bytes: The size limit of all the uploads that are being received or
            stored. One user may take half of it.
        max_wait_seconds: The most that `?wait=` may ask for.
        confirm_seconds: How long a request with no `?wait=` waits for a worker to take its command.
        max_streams: Open streams, uploads and requests with `?wait=`, of all users together.
        max_streams_per_user: The same limit for one user. It does not apply to a service.
        max_stream_seconds: A stream ends after this, so that its reader has to log in again. A
            body that is still arriving is given up.
        stall_seconds: How long a peer may take to read one event, or to send the next part of a
            body.
    """

    max_body_bytes: int = 1_000_000
    max_upload_bytes: int = 20 * 1024 * 1024
    max_upload_memory_bytes: int = 128 * 1024 * 1024
    max_wait_seconds: float = 300
    confirm_seconds: float = 3
    max_streams: int = 1000
    max_streams_per_user: int = 20
    max_stream_seconds: float = 3600
    stall_seconds: float = 30

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, int | float) or not 0 < value < math.inf:
                raise DefinitionError(f"{name} must be a number above 0")
        if self.max_upload_bytes > self.max_upload_memory_bytes:
            raise DefinitionError("max_upload_memory_bytes must be at least max_upload_bytes")
