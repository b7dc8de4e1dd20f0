"""The commands that a worker has taken from the broker and not yet acknowledged."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

from runkeel import failpoints
from runkeel.backoff import Backoff
from runkeel.brokers.base import Delivery, Handler
from runkeel.logs import log

MAX_IN_FLIGHT = 256
FINISH_SECONDS = 1.0
ACK_SECONDS = 5.0

# Whatever a broker needs to acknowledge one message.
Receipt = TypeVar("Receipt")


class InFlightCommands(Generic[Receipt]):
    """The commands in hand. Each is held until it is committed, however long that takes.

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
        """Handle a command in a task of its own, and then acknowledge it."""
        task = asyncio.create_task(self._serve(delivery, receipt))
        self._held[task] = receipt
        task.add_done_callback(self._release)

    async def wait_for_room(self, at_least: int = 1) -> int:
        """Wait until `at_least` more commands fit, and return how many do."""
        while MAX_IN_FLIGHT - len(self._held) < at_least:
            self._freed.clear()
            await self._freed.wait()
        return MAX_IN_FLIGHT - len(self._held)

    async def wait_until_empty(self) -> None:
        await self.wait_for_room(MAX_IN_FLIGHT)

    async def let_finish(self) -> None:
        """Give the commands in hand a moment to finish, which spares them a redelivery."""
        with suppress(TimeoutError):
            async with asyncio.timeout(FINISH_SECONDS):
                await self.wait_until_empty()

    async def abandon(self) -> None:
        """Stop handling the commands in hand. The broker delivers them again."""
        for task in self._held:
            task.cancel()
        await asyncio.gather(*self._held, return_exceptions=True)

    def _release(self, task: asyncio.Task[None]) -> None:
        del self._held[task]
        self._freed.set()

    async def _serve(self, delivery: Delivery, receipt: Receipt) -> None:
        await self._handle_until_committed(delivery)
        failpoints.reach("ack.before")
        # A lost ack means a redelivery, which the intake recognises.
        with suppress(Exception):
            # A client may wait for ever on a connection that died, and keep this command's place.
            async with asyncio.timeout(ACK_SECONDS):
                await self._ack(receipt)
        failpoints.reach("ack.after")

    async def _handle_until_committed(self, delivery: Delivery) -> None:
        backoff = Backoff(first=0.5, longest=30)
        while True:
            try:
                return await self._handle(delivery)
            except Exception as error:
                pause = backoff.next_pause()
                # Only the type: the text may quote the command.
                log.error(
                    "command_not_recorded", error=type(error).__name__, retry_in=round(pause, 2)
                )
            await asyncio.sleep(pause)
