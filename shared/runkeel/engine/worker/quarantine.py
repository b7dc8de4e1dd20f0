"""A run that is suspected of killing its worker goes on alone, so that blame is certain."""

import asyncio


class CrashQuarantine:
    def __init__(self) -> None:
        self._suspects = 0
        self._busy: set[object] = set()
        self._alone: object | None = None
        self._changed = asyncio.Event()

    @property
    def wanted(self) -> bool:
        return self._suspects > 0

    def join(self, run: object) -> None:
        self._busy.add(run)

    async def stand_aside(self, run: object) -> None:
        """Between two actions, wait until no suspect is left."""
        self.leave(run)
        while self.wanted:
            await self._changed.wait()
        self.join(run)

    async def isolate(self, run: object) -> None:
        """Wait until nothing else executes. The run is then alone until it leaves."""
        self._suspects += 1
        self.leave(run)
        try:
            while self._busy:
                await self._changed.wait()
        except BaseException:
            self._suspects -= 1
            self._announce()
            raise
        self._alone = run
        self.join(run)

    def is_alone(self, run: object) -> bool:
        return self._alone is run

    def leave(self, run: object) -> None:
        self._busy.discard(run)
        if self._suspects:
            if self._alone is run:
                self._alone = None
                self._suspects -= 1
            self._announce()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
