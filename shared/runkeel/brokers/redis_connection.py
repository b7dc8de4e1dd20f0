"""One connection to Redis, which sends the writes of many tasks together and in order."""

import asyncio
from typing import Any, NamedTuple

from faststream.redis import RedisBroker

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
        self._waiting: list[_Write] = []
        self._writer: asyncio.Task[None] | None = None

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
