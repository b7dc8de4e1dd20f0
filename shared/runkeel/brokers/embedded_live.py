"""Live messages with no broker: Unix sockets between the processes that share a SQLite file.

Each reader listens on a socket of its own, in a folder that only this user can enter. A worker
writes every message, as one line, to all the sockets of its database. Nothing reaches a disk, so
streaming adds no commit, and an erasure has nothing here to erase.
"""

import asyncio
import os
import secrets
import stat
import tempfile
from collections.abc import AsyncIterator, Sequence, Set
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path

from runkeel.brokers.base import LiveFeed, LiveOutgoing, TakeLive
from runkeel.core.jsontext import digest
from runkeel.errors import RunkeelError

_LONGEST_LINE = 2 * 2**20
MAX_UNREAD_BYTES = 4 * 2**20  # Of one reader. Past this it misses messages.


class LiveSockets:
    """Both ends of the live messages of one SQLite file."""

    def __init__(self, database: Path) -> None:
        self._prefix = digest(str(database.resolve()))[:16]
        self._readers: dict[str, asyncio.StreamWriter] = {}  # By the name of the socket.

    @cached_property
    def _folder(self) -> Path:
        """It is not beside the database, because a socket's path has only about 100 bytes."""
        return Path(tempfile.gettempdir(), f"runkeel-live-{os.getuid()}")

    def _require_private_folder(self) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        found = self._folder.lstat()
        if found.st_uid != os.getuid() or found.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            raise RunkeelError(f"{self._folder} must be a folder that only this user can enter")

    async def publish(self, messages: Sequence[LiveOutgoing]) -> int:
        """Write messages to every reader, and return how many a slow one has missed."""
        await self._find_readers()
        lines = b"".join(b"%s %s\n" % (reply_to.encode(), body) for reply_to, body in messages)
        missed = 0
        for reader in self._readers.values():
            if reader.transport.get_write_buffer_size() > MAX_UNREAD_BYTES:
                missed = len(messages)
            elif not reader.is_closing():
                reader.write(lines)
        return missed

    def close(self) -> None:
        while self._readers:
            self._readers.popitem()[1].close()

    async def _find_readers(self) -> None:
        self._require_private_folder()
        present = {name for name in os.listdir(self._folder) if name.startswith(self._prefix)}
        for name, reader in list(self._readers.items()):
            if name not in present or reader.is_closing():
                self._readers.pop(name).transport.abort()
        for name in present - self._readers.keys():
            try:
                _, self._readers[name] = await asyncio.open_unix_connection(self._folder / name)
            except ConnectionRefusedError:
                (self._folder / name).unlink(missing_ok=True)  # Its reader was killed.
            except OSError:
                continue  # It has just gone, or is not accepting. The others must not suffer.

    @asynccontextmanager
    async def feed(self, take: TakeLive) -> AsyncIterator[LiveFeed]:
        self._require_private_folder()
        path = self._folder / f"{self._prefix}.{secrets.token_hex(4)}"
        feed = _Feed(path, take)
        server = await asyncio.start_unix_server(feed.read_from, path, limit=_LONGEST_LINE)
        try:
            yield feed
        finally:
            path.unlink(missing_ok=True)
            server.close()
            for worker in feed.workers:
                worker.close()


class _Feed:
    """A reader's end, which keeps the lines of the tokens that it wants."""

    def __init__(self, path: Path, take: TakeLive) -> None:
        self._path = path
        self._take = take
        self._tokens: set[bytes] = set()
        self.workers: set[asyncio.StreamWriter] = set()

    async def read_from(self, lines: asyncio.StreamReader, worker: asyncio.StreamWriter) -> None:
        self.workers.add(worker)
        with suppress(ConnectionError, ValueError):
            async for line in lines:
                token, _, body = line.partition(b" ")
                if token in self._tokens:
                    self._take(body.removesuffix(b"\n"))
        self.workers.remove(worker)
        worker.close()

    async def subscribe(self, tokens: Set[str]) -> None:
        self._tokens |= {token.encode() for token in tokens}

    async def unsubscribe(self, tokens: Set[str]) -> None:
        self._tokens -= {token.encode() for token in tokens}

    async def check(self) -> None:
        if not self._path.exists():
            raise ConnectionError("the socket was removed")
