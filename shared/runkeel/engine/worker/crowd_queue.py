"""Letting a crowd of runs go on a few at a time, when they start or get their replies together.

A step takes several turns of the event loop, and each turn serves every run that is ready. In a
crowd of a thousand, the first run's next call would go out no sooner than the last one's. Their
replies would then come together again, and the crowd would grow with every step.
"""

import asyncio
from collections import deque

_MOST_PASSES = 64  # Up to this many runs go on together with no wait, and share their commit.
_PASSES_PER_TURN = 12


class CrowdQueue:
    """The queue in which a worker's runs wait while too many are ready at once.

    A run needs a pass to go on, and each turn of the event loop brings a few passes back.
    """

    def __init__(self) -> None:
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._passes = _MOST_PASSES

    @property
    def length(self) -> int:
        return len(self._waiting)

    async def wait_if_crowded(self) -> None:
        if self._passes == _MOST_PASSES:
            asyncio.get_running_loop().call_soon(self._begin_turn)
        if self._passes:
            self._passes -= 1
        else:
            may_go = asyncio.get_running_loop().create_future()
            self._waiting.append(may_go)
            await may_go

    def _begin_turn(self) -> None:
        self._passes = min(self._passes + _PASSES_PER_TURN, _MOST_PASSES)
        while self._passes and self._waiting:
            may_go = self._waiting.popleft()
            if not may_go.cancelled():
                may_go.set_result(None)
                self._passes -= 1
        if self._passes < _MOST_PASSES:
            asyncio.get_running_loop().call_soon(self._begin_turn)
