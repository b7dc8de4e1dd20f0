"""The commands that a worker has taken from the broker and not yet acknowledged."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

import structlog

from runkeel import failpoints
from runkeel.brokers.base import Delivery, Handler

SIZE = 256
SETTLE_SECONDS = 1.0
ACK_SECONDS = 5.0

log = structlog.get_logger("runkeel.brokers")

# Whatever a broker needs to acknowledge one message.
Receipt = TypeVar("Receipt")


class InFlightCommands(Generic[Receipt]):
    """Holds each command until it is committed, however long that takes.

    No command is ever given back for another try: brokers redeliver at once, without end or up to
    a limit at which they drop the message. Memory is bounded by taking no more while this is full.
    """

    def __init__(self, handle: Handler, ack: Callable[[Receipt], Awaitable[object]]) -> None:
        self._handle = handle
        self._ack = ack
        self._held: dict[asyncio.Task[None], Receipt] = {}
        self._freed = asyncio.Event()

    @property
    def receipts(self) -> list[Receipt]:
        return list(self._held.values())

    def start(self, delivery: Delivery, receipt: Receipt) -> None:
        task = asyncio.create_task(self._serve(delivery, receipt))
        self._held[task] = receipt
        task.add_done_callback(self._release)

    async def room(self, at_least: int = 1) -> int:
        while (free := SIZE - len(self._held)) < at_least:
            self._freed.clear()
            await self._freed.wait()
        return free

    async def settle(self) -> None:
        """Give the commands in hand a moment to finish, which spares them a redelivery."""
        with suppress(TimeoutError):
            async with asyncio.timeout(SETTLE_SECONDS):
                await self.room(SIZE)

    async def abandon(self) -> None:
        for task in self._held:
            task.cancel()
        await asyncio.gather(*self._held, return_exceptions=True)

    def _release(self, task: asyncio.Task[None]) -> None:
        del self._held[task]
        self._freed.set()

    async def _serve(self, delivery: Delivery, receipt: Receipt) -> None:
        delay = 0.25
        while True:
            try:
                await self._handle(delivery)
                break
            except Exception as error:
                # Only the type: the text may quote the command.
                log.error("command_not_recorded", error=type(error).__name__, retry_in=delay)
            await asyncio.sleep(delay)
            delay = min(delay * 2, 30)
        failpoints.reach("ack.before")
        # A lost ack means a redelivery, which the intake recognises.
        with suppress(Exception):
            # A client may wait for ever on a connection that died, and the window would not empty.
            async with asyncio.timeout(ACK_SECONDS):
                await self._ack(receipt)
        failpoints.reach("ack.after")
