"""The content of uploads in a worker's memory, which has a bound."""

import asyncio
from collections.abc import Collection
from functools import partial

from cachetools import TTLCache

from runkeel.core.request import InputAttachment
from runkeel.store import uploads
from runkeel.store.database import Database

# The uploads of all the model calls in flight. Each is in memory about five times over, encoded.
IN_FLIGHT_BYTES = 64 * 1024 * 1024
_CACHE_BYTES = 64 * 1024 * 1024
_CACHE_SECONDS = 240
_EXPIRE_EVERY_SECONDS = 60


class UploadContents:
    """Reads uploads for model calls, and keeps the latest, since every step sends them again."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._cache: TTLCache[str, InputAttachment] = TTLCache(
            _CACHE_BYTES, _CACHE_SECONDS, getsizeof=lambda inline: len(inline.url)
        )
        self._reading = asyncio.Lock()  # So that runs which share an upload read it once.
        self._room = IN_FLIGHT_BYTES
        self._room_freed = asyncio.Event()
        self._next_for_room = asyncio.Lock()  # So that small calls do not keep passing a large one.

    async def serve(self) -> None:
        """Forget old content until cancelled, so that an erased upload leaves an idle worker."""
        while True:
            await asyncio.sleep(_EXPIRE_EVERY_SECONDS)
            self._cache.expire()

    def has_room(self, size: int) -> bool:
        return size <= self._room and not self._next_for_room.locked()

    async def take_room(self, size: int) -> None:
        """Wait, in the order of asking, until a call with uploads of this size can be made."""
        async with self._next_for_room:
            while size > self._room:
                self._room_freed.clear()
                await self._room_freed.wait()
            self._room -= size

    def free_room(self, size: int) -> None:
        self._room += size
        self._room_freed.set()

    async def sizes(self, tenant: str, urls: Collection[str]) -> dict[str, int]:
        """Return the size of each upload that still exists. The cache could not say which do."""
        found = await self._db.read_when_up(uploads.find, tenant, urls)
        return {url: upload.size for url, upload in found.items()}

    async def read(self, tenant: str, urls: Collection[str]) -> dict[str, InputAttachment]:
        """Return uploads as inline attachments, by URL. One that has just been erased is absent."""
        contents = {url: cached for url in urls if (cached := self._cache.get(url))}
        for url in set(urls) - contents.keys():
            if inline := await self._db.retry_while_down(partial(self._read_one, tenant, url)):
                contents[url] = inline
        return contents

    async def _read_one(self, tenant: str, url: str) -> InputAttachment | None:
        async with self._reading:
            if url not in self._cache:
                async with self._db.read() as connection:
                    for upload in await uploads.read(connection, tenant, [url]):
                        self._cache[url] = upload.inline()
            return self._cache.get(url)
