"""Bookmarks on Redis: each is a consumer group on the stream of events."""

import time
from functools import partial
from typing import Any

from redis.exceptions import ResponseError

from runkeel.brokers.adapter import REDELIVER_SECONDS, RENEW_SECONDS, raise_if_cancelled
from runkeel.brokers.held_events import HeldEvent, HeldEvents
from runkeel.brokers.redis_connection import BLOCK_MILLISECONDS, CONSUMER, RedisConnection

_LAPSED_MILLISECONDS = int(REDELIVER_SECONDS * 1000)

# An entry's id, and its fields.
_Entry = tuple[bytes, dict[bytes, bytes]]


class RedisBookmarks:
    """The `Bookmarks` of one stream of events."""

    def __init__(self, stream: str) -> None:
        self._stream = stream

    async def create(self, connection: RedisConnection, name: str) -> None:
        await connection.create_group(self._stream, _group(name), after="$")

    async def remove(self, connection: RedisConnection, name: str) -> None:
        try:
            await connection.client.xgroup_destroy(self._stream, _group(name))
        except ResponseError as error:
            if "requires the key to exist" not in str(error):
                raise

    async def read(self, connection: RedisConnection, name: str, held_events: HeldEvents) -> None:
        client, group = connection.client, _group(name)
        reclaim_at = 0.0
        while not connection.left:
            await held_events.wait_until_empty()
            if time.monotonic() < reclaim_at:
                entries = await self._read_new(client, group)
            elif not (entries := await self._reclaim(client, group)):
                reclaim_at = time.monotonic() + RENEW_SECONDS
            for entry in entries:
                held_events.put(self._held(client, group, entry))
            raise_if_cancelled()

    async def _read_new(self, client: Any, group: str) -> list[_Entry]:
        """Return an event that no listener has had yet, after a short wait if there is none."""
        found = await client.xreadgroup(
            group, CONSUMER, {self._stream: ">"}, count=1, block=BLOCK_MILLISECONDS
        )
        return [entry for _, entries in found or () for entry in entries]

    async def _reclaim(self, client: Any, group: str) -> list[_Entry]:
        """Take over an event that a listener gave back, or held when it died."""
        _, claimed, *_ = await client.xautoclaim(
            self._stream, group, CONSUMER, _LAPSED_MILLISECONDS, count=1
        )
        return list(claimed)

    def _held(self, client: Any, group: str, entry: _Entry) -> HeldEvent:
        entry_id, fields = entry
        claim = partial(client.xclaim, self._stream, group, CONSUMER, 0, [entry_id], justid=True)
        return HeldEvent(
            body=fields.get(b"data", b""),
            acknowledge=partial(client.xack, self._stream, group, entry_id),
            renew=claim,
            give_back=partial(claim, idle=_LAPSED_MILLISECONDS),
        )


def _group(name: str) -> str:
    return f"durable-{name}"
