"""Work that many tasks hand in one item at a time, and one task does in batches."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_BATCH = 256


@dataclass(slots=True)
class _Pending(Generic[Item, Result]):
    """An item that was handed in, and the future that its task awaits."""

    item: Item
    future: asyncio.Future[Result]


class Batcher(Generic[Item, Result]):
    """A queue whose items are worked on in batches.

    A batch is whatever arrived while the last one was being done, so nothing waits for a timer. If
    a batch fails its items are done singly, so that only the one at fault gets the error.
    """

    def __init__(self, work: Callable[[Sequence[Item]], Awaitable[Sequence[Result]]]) -> None:
        self._work = work
        self._queue: list[_Pending[Item, Result]] = []
        self._arrived = asyncio.Event()
        self.idle = asyncio.Event()  # Set while no item is queued or being done.
        self.idle.set()

    def join(self, item: Item) -> asyncio.Future[Result]:
        """Add an item to the next batch, and return the future of its result."""
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._queue.append(_Pending(item, future))
        self._arrived.set()
        self.idle.clear()
        return future

    async def serve(self) -> None:
        """Do batches until cancelled."""
        while True:
            await self._arrived.wait()
            batch = self._queue[:MAX_BATCH]
            del self._queue[:MAX_BATCH]
            if not self._queue:
                self._arrived.clear()
            await self._do_batch(batch)
            if not self._queue:
                self.idle.set()

    async def _do_batch(self, batch: list[_Pending[Item, Result]]) -> None:
        # A future is already done if the task that awaited it was cancelled.
        try:
            results = await self._work([pending.item for pending in batch])
        except Exception as error:
            if len(batch) > 1:
                for pending in batch:
                    await self._do_batch([pending])
            elif not batch[0].future.done():
                batch[0].future.set_exception(error)
        else:
            for pending, result in zip(batch, results, strict=True):
                if not pending.future.done():
                    pending.future.set_result(result)
