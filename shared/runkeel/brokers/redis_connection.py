"""One connection to Redis, which sends the writes of many tasks together and in order."""

import asyncio
from typing import Any, NamedTuple

from faststream.redis import RedisBroker
from redis import exceptions

# One name for all: a pending entry is reclaimed by its age, and Redis never forgets a consumer.
CONSUMER = "runkeel"
BLOCK_MILLISECONDS = 1000

Argument = str | bytes | int


class _Write(NamedTuple):
    """A Redis command that has yet to be sent, and the future for its answer."""

    command: tuple[Argument, ...]
    answer: asyncio.Future[Any]


class RedisConnection:
    """A connected FastStream broker and its client.

    The client's pool would send concurrent writes over several sockets, and so in any order. Here
    all that are waiting go in one pipeline, in the order in which they were asked for.
    """

    def __init__(self, broker: RedisBroker, client: Any) -> None:
        self.broker = broker
        self.client = client
        # Once this is set, the adapter connects anew, which looks the server's name up again.
        self.left = False
        self._waiting: list[_Write] = []
        self._writer: asyncio.Task[None] | None = None

    async def reaches_replica(self) -> bool:
        """Return whether the server says that it is a replica."""
        try:
            # Unlike ROLE and INFO, this is open to every user.
            answer = await self.client.execute_command("HELLO")
        except exceptions.ResponseError:
            return False  # A proxy may not know the command.
        facts = dict(zip(answer[::2], answer[1::2], strict=True))
        return facts.get(b"role") == b"replica"

    async def create_group(self, stream: str | bytes, group: str, *, after: str) -> None:
        """Create a consumer group that starts after an entry, unless the group exists."""
        try:
            await self.client.xgroup_create(stream, group, id=after, mkstream=True)
        except exceptions.ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise

    def write(self, *command: Argument) -> asyncio.Future[Any]:
        """Queue a Redis command, and return the future for its answer."""
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append(_Write(command, answer))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._send_waiting())
        return answer

    def append(self, stream: str, body: bytes, *, keep: int) -> asyncio.Future[Any]:
        """Queue an entry for `stream`, which is trimmed to about its last `keep` entries."""
        return self.write("XADD", stream, "MAXLEN", "~", keep, "*", "data", body)

    async def _send_waiting(self) -> None:
        while self._waiting:
            # A write whose caller has given up is not sent late.
            batch = [write for write in self._waiting if not write.answer.done()]
            self._waiting = []
            await self._send(batch)

    async def _send(self, batch: list[_Write]) -> None:
        pipeline = self.client.pipeline(transaction=False)
        for write in batch:
            pipeline.execute_command(*write.command)
        try:
            results = await pipeline.execute(raise_on_error=False)
        except Exception as error:
            results = [error] * len(batch)
        for write, result in zip(batch, results, strict=True):
            if write.answer.done():
                continue
            if isinstance(result, Exception):
                write.answer.set_exception(result)
            else:
                write.answer.set_result(result)


def may_be_failover(error: Exception) -> bool:
    """Return whether the client's error is that of a server which is gone, demoted or starting."""
    if isinstance(error, exceptions.AuthenticationError):
        return False
    passing = (
        exceptions.ConnectionError,
        exceptions.TimeoutError,
        exceptions.ReadOnlyError,
        exceptions.MasterDownError,
    )
    # These have no class. The first ends a blocking read on a server that is being demoted.
    return isinstance(error, passing) or str(error).startswith(("UNBLOCKED", "NOREPLICAS"))
