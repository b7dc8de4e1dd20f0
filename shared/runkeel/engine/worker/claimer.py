"""Claiming queued runs in a fair order, at a cost that does not grow with the number of tenants.

A claim reads only the queues of the tenants whose turns are next. The worker remembers which
tenants have queued runs. It is told when it queues a run itself, and finds the others by a *sweep*
over all queues. What it remembers decides only the order: a sweep puts any mistake right.
"""

import math
import time
from collections import Counter

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.times import SECOND
from runkeel.core.versions import NO_PIN, pin_of
from runkeel.engine.context import WorkerContext
from runkeel.engine.worker.fairness import FairOrder, Fronts
from runkeel.store import queues
from runkeel.store.rows import ClaimedRun, QueuedRun, QueueHead
from runkeel.store.writes import QueueName, QueueShare

# A sweep of many queues is followed by a rest, so that sweeps take a bounded share of the time.
_QUEUES_SWEPT_WITHOUT_REST = 100
_REST_SECONDS_PER_QUEUE = 0.001
_MOST_SPARE_TENANTS = 255


class QueueClaimer:
    """What the scheduler asks for runs from the queues, when it has free slots."""

    def __init__(self, worker: WorkerContext) -> None:
        self._worker = worker
        self._db = worker.db
        self._lease_length = int(worker.lease_seconds * SECOND)
        self._order = FairOrder()
        self._own_queues = {
            QueueName(agent.declared.name, pin_of(agent.declared.name, agent.declared.version))
            for agent in worker.agents.all_versions
        }
        self._adopted_queues: set[QueueName] = set()  # As of the last sweep.
        # These join the rotation between reads, so that a read which began earlier cannot drop one.
        self._noticed: dict[str, int | None] = {}
        # By tenant, the agents whose runs others had taken or locked. They are not tried again
        # until there is news, or a row that stays locked would keep the worker spinning.
        self._contested: dict[str, set[str]] = {}
        # How many more tenants to read than there are slots, while some turn out to have no runs.
        self._spare_tenants = 0
        self._wants_sweep = True
        self._next_sweep_at = float("-inf")  # On the monotonic clock.

    @property
    def knows_of_runs(self) -> bool:
        return bool(self._noticed or self._order.tenants)

    @property
    def may_have_runs(self) -> bool:
        """Whether there is any reason to `sweep_if_due` and `claim`."""
        return self.knows_of_runs or self._is_sweep_due

    @property
    def _is_sweep_due(self) -> bool:
        return self._wants_sweep and time.monotonic() >= self._next_sweep_at

    @property
    def _wanted_agents(self) -> set[str]:
        # The runs of a retired agent are claimed like any other, and the executor ends them.
        return {*self._worker.agents, *self._worker.registry.retired}

    @property
    def _wanted_queues(self) -> set[QueueName]:
        agents, own_pins = self._wanted_agents, self._worker.agents.pins
        adopted = (
            queue
            for queue in self._adopted_queues
            if queue.agent in agents or queue.pin in own_pins
        )
        return {*map(QueueName, agents), *self._own_queues, *adopted}

    def notice(self, tenant: str, requested_at: int | None) -> None:
        """Note that a tenant may have a run to claim. With no time, it is no newcomer for that."""
        earlier = self._noticed.get(tenant)
        if earlier is None or (requested_at is not None and requested_at > earlier):
            self._noticed[tenant] = requested_at

    def notice_any(self) -> None:
        """Note that any tenant may have a run to claim."""
        self._wants_sweep = True

    def limit_of(self, tenant: str) -> int | None:
        """Return how many of a tenant's runs may execute on all workers together, if limited."""
        declared = self._worker.tenants.find(tenant)
        return declared.max_concurrency if declared else None

    async def sweep_if_due(self) -> None:
        """Find out afresh which tenants have runs for this worker."""
        if not self._is_sweep_due:
            return
        self._wants_sweep = False
        async with self._db.read() as connection:
            heads = await queues.heads(connection)
            self._adopted_queues = await self._queues_to_adopt(connection, heads)
        rest = (len(heads) - _QUEUES_SWEPT_WITHOUT_REST) * _REST_SECONDS_PER_QUEUE
        self._next_sweep_at = time.monotonic() + rest
        names = self._wanted_queues
        wanted = [head for head in heads if _queue_of(head) in names]
        self._order.keep_only({head.tenant for head in wanted})
        for head in sorted(wanted, key=lambda head: head.created_at):
            self._order.tenants.add(head.tenant, head.created_at)
        self._contested.clear()

    async def _queues_to_adopt(
        self, connection: AsyncConnection, heads: list[QueueHead]
    ) -> set[QueueName]:
        """Return the pinned queues that are not this worker's own, and are left to no other.

        Their runs were handed over to a version that it has, or their version is gone.
        """
        pinned = {_queue_of(head) for head in heads if head.pin != NO_PIN} - self._own_queues
        left_to_others = await self._worker.versions.pins_of_others(connection) if pinned else ()
        return {queue for queue in pinned if queue.pin not in left_to_others}

    async def claim(self, slots: int) -> list[ClaimedRun]:
        """Claim up to `slots` runs, and return them in the order of their turns.

        There may be more to claim although it returns fewer: ask `knows_of_runs`.
        """
        for tenant, requested_at in self._noticed.items():
            self._order.tenants.add(tenant, requested_at)
            self._contested.pop(tenant, None)
        self._noticed.clear()
        claimed = await self._claim_from(await self._read_fronts(slots), slots)
        fell_short = len(claimed) < slots and self.knows_of_runs
        more_spares = min(2 * self._spare_tenants + 1, _MOST_SPARE_TENANTS)
        self._spare_tenants = more_spares if fell_short else 0
        return claimed

    async def _read_fronts(self, slots: int) -> Fronts:
        tenants = self._order.tenants.upcoming(slots + self._spare_tenants)
        depth = math.ceil(slots / len(tenants))
        registry = self._worker.registry
        async with self._db.read() as connection:
            runs = await queues.fronts(connection, tenants, self._wanted_queues, depth + 1)
            if any(run.agent in registry.retired for run in runs):
                await registry.read_retired(connection)  # A worker may have brought one back.
        names = self._wanted_queues
        claimable = (
            run
            for run in runs
            if _queue_of(run) in names and run.agent not in self._contested.get(run.tenant, ())
        )
        return Fronts(tenants, claimable, depth)

    async def _claim_from(self, fronts: Fronts, slots: int) -> list[ClaimedRun]:
        limits = {
            tenant: limit
            for tenant, its_queues in fronts.by_tenant.items()
            if its_queues and (limit := self.limit_of(tenant)) is not None
        }
        if limits:
            # The room under a limit has to be counted and used in one transaction.
            async with self._db.transaction() as connection:
                room = await queues.room_for(connection, limits)
                return await self._claim_chosen(connection, self._order.choose(fronts, slots, room))
        chosen = self._order.choose(fronts, slots, room={})
        if not chosen:
            return []
        async with self._db.write() as connection:
            return await self._claim_chosen(connection, chosen)

    async def _claim_chosen(
        self, connection: AsyncConnection, chosen: list[QueuedRun]
    ) -> list[ClaimedRun]:
        """Claim the chosen runs or, where another worker was quicker, those behind them."""
        if not chosen:
            return []
        wanted = Counter((run.tenant, _queue_of(run)) for run in chosen)
        shares = [
            QueueShare(tenant, queue.agent, runs, queue.pin)
            for (tenant, queue), runs in wanted.items()
        ]
        claimed = await queues.claim(connection, self._worker.name, self._lease_length, shares)
        for tenant, queue in wanted - Counter((run.tenant, _queue_of(run)) for run in claimed):
            self._contested.setdefault(tenant, set()).add(queue.agent)
        turns = {run.id: turn for turn, run in enumerate(chosen)}
        return sorted(claimed, key=lambda run: (turns.get(run.id, len(turns)), run.id))


def _queue_of(run: QueueHead | QueuedRun | ClaimedRun) -> QueueName:
    return QueueName(run.agent, run.pin)
