"""The queue between a broker's listener and the caller that reads its events."""

import asyncio


class EventQueue(asyncio.Queue[bytes]):
    """A queue of event bodies that can be iterated.

    Unlike a generator, it survives a time-out around the wait for the next event.
    """

    def __aiter__(self) -> "EventQueue":
        return self

    async def __anext__(self) -> bytes:
        return await self.get()
