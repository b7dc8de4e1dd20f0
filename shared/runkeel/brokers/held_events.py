"""The events that a durable listener has taken from the broker and not yet acknowledged."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass


async def _nothing() -> None:
    """Do nothing, for a broker that sees to it by itself."""


@dataclass(frozen=True, slots=True, kw_only=True)
class HeldEvent:
    """An event that no other listener gets for now, with what the broker can be told about it.

    Each function may fail, and the event is then delivered again.
    """

    body: bytes
    acknowledge: Callable[[], Awaitable[object]]
    # Tells the broker that the listener is still working on it.
    renew: Callable[[], Awaitable[object]] = _nothing
    # Lets the next listener have it at once, and not only when the renewals have stopped.
    give_back: Callable[[], Awaitable[object]] = _nothing


class HeldEvents:
    """The events that one listener holds, oldest first.

    A broker asks for the next only when none is held, so a slow listener keeps no event from
    the others. There is more than one only after a reconnect.
    """

    def __init__(self) -> None:
        self._held: deque[HeldEvent] = deque()
        self._changed = asyncio.Event()

    @property
    def events(self) -> list[HeldEvent]:
        return list(self._held)

    def put(self, event: HeldEvent) -> None:
        self._held.append(event)
        self._changed.set()

    def drop_first(self) -> None:
        self._held.popleft()
        self._changed.set()

    async def first(self) -> HeldEvent:
        """Wait for an event, and return the oldest. It is still held afterwards."""
        await self._wait_until(lambda: bool(self._held))
        return self._held[0]

    async def wait_until_empty(self) -> None:
        await self._wait_until(lambda: not self._held)

    async def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()
