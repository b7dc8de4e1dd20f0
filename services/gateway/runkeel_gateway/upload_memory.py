"""The bound on the memory that uploads take, between their first byte and the database."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from runkeel import Rejected
from runkeel.users import User
from runkeel_gateway.limits import GatewayLimits, UserKey, key_of


class UploadMemory:
    """The count of the bytes of uploads that a gateway holds, in all and for each user.

    Bytes count as they arrive, so a sender cannot take room by only announcing a large file.
    """

    def __init__(self, limits: GatewayLimits) -> None:
        self._most_in_all = limits.max_upload_memory_bytes
        self._most_for_one = max(limits.max_upload_memory_bytes // 2, limits.max_upload_bytes)
        self._by_user: Counter[UserKey] = Counter()

    @contextmanager
    def hold(self, user: User) -> Iterator[Callable[[int], None]]:
        """Yield a function that counts more bytes until the block ends, or refuses them."""
        key, held = key_of(user), 0

        def take(size: int) -> None:
            nonlocal held
            if self._by_user[key] + size > self._most_for_one:
                raise Rejected("too_many_streams", "you are uploading too much at once: try again")
            if self._by_user.total() + size > self._most_in_all:
                raise Rejected("too_many_streams", "the gateway has no room for another upload")
            self._by_user[key] += size
            held += size

        try:
            yield take
        finally:
            self._by_user[key] -= held
            if not self._by_user[key]:
                del self._by_user[key]
