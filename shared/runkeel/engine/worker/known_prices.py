"""One worker's copy of the corrections to prices, so that a model call needs no query for them."""

import asyncio

from runkeel.core.times import SECOND
from runkeel.store import price_corrections
from runkeel.store.database import Database

_FRESH_FOR = SECOND


class KnownPrices:
    """What this worker and the others have found to be billed, in percent of each price."""

    def __init__(self) -> None:
        self._percents: dict[str, int] = {}
        self._read_at: int | None = None
        self._one_reader = asyncio.Lock()

    def correction(self, price_id: str) -> int | None:
        return self._percents.get(price_id)

    def learn(self, price_id: str, percent: int) -> None:
        self._percents[price_id] = max(percent, self._percents.get(price_id, 0))

    async def refresh(self, db: Database) -> None:
        """Take in what other workers have found, unless that was done within the last second."""
        async with self._one_reader:
            if self._read_at is None or db.clock() - self._read_at >= _FRESH_FOR:
                stored = await db.read_when_up(price_corrections.read_all)
                for price_id, percent in stored.items():
                    self.learn(price_id, percent)
                self._read_at = db.clock()
