"""Letting a crowd of runs go on a few at a time, when their models reply at the same moment.

A step takes several turns of the event loop, and each turn serves every run that is ready. In a
crowd of a thousand, the first run's next call would go out no sooner than the last one's. Their
replies would then come together again, and the crowd would grow with every step.
"""

import asyncio
from collections import deque

_CROWD = 64  # Up to this many runs go on in one turn with no wait, since they share their commit.
_RELEASED_PER_TURN = 16  # How many waiting runs go on in each turn.


class CrowdQueue:
    """The queue in which a worker's runs wait while too many are ready at once."""

    def __init__(self) -> None:
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._arrived_this_turn = 0

    async def wait_if_crowded(self) -> None:
        self._arrived_this_turn += 1
        if self._arrived_this_turn == 1 and not self._waiting:
            asyncio.get_running_loop().call_soon(self._begin_turn)
        if self._waiting or self._arrived_this_turn > _CROWD:
            may_go = asyncio.get_running_loop().create_future()
            self._waiting.append(may_go)
            await may_go

    def _begin_turn(self) -> None:
        self._arrived_this_turn = 0
        for _ in range(min(_RELEASED_PER_TURN, len(self._waiting))):
            may_go = self._waiting.popleft()
            if not may_go.cancelled():
                may_go.set_result(None)
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._begin_turn)
