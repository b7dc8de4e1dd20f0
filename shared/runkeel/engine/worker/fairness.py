"""Which queued run gets a worker's next slot. There is no I/O here.

Tenants take turns. Within a tenant the highest priority goes first, and at one priority children
do. If several agents have such a run, they take turns.

A tenant that had nothing queued is a *newcomer*. Every second turn goes to the latest newcomer, so
one request does not wait for thousands of tenants to have their turns. The other turns go round all
tenants in order, so no stream of newcomers can starve any.
"""

from bisect import bisect_left, insort
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from runkeel.core.precedence import Precedence
from runkeel.store.rows import QueuedRun


class TenantRotation:
    """The tenants that are thought to have queued runs, in the order of their turns."""

    def __init__(self) -> None:
        self._round: OrderedDict[str, None] = OrderedDict()  # All of them, newcomers too.
        self._arrived_at: dict[str, int] = {}  # Of the newcomers.
        self._newcomers: list[tuple[int, str]] = []  # The same, with the latest last.
        self._newcomer_is_next = True

    def __len__(self) -> int:
        return len(self._round)

    @property
    def current(self) -> str | None:
        """The tenant whose turn it is."""
        if self._is_a_newcomers_turn:
            return self._newcomers[-1][1]
        return next(iter(self._round), None)

    @property
    def _is_a_newcomers_turn(self) -> bool:
        return self._newcomer_is_next and bool(self._newcomers)

    def upcoming(self, count: int) -> list[str]:
        """Return the next `count` different tenants to have a turn, or all if there are fewer."""
        newcomers = (tenant for _, tenant in reversed(self._newcomers))
        in_order = iter(self._round)
        newcomer_is_next = self._newcomer_is_next
        found: dict[str, None] = {}
        while len(found) < min(count, len(self._round)):
            for tenant in newcomers if newcomer_is_next else in_order:
                if tenant not in found:
                    found[tenant] = None
                    break
            newcomer_is_next = not newcomer_is_next
        return list(found)

    def add(self, tenant: str, arrived_at: int | None) -> None:
        """Add a tenant, as a newcomer if a time is given. One that has had a turn keeps its place.

        A newcomer counts from its latest request.
        """
        if tenant in self._round and tenant not in self._arrived_at:
            return
        self._round.setdefault(tenant)
        if arrived_at is not None and arrived_at > self._arrived_at.get(tenant, -1):
            self._end_newness(tenant)
            self._arrived_at[tenant] = arrived_at
            insort(self._newcomers, (arrived_at, tenant))

    def pass_turn(self) -> None:
        """Send the current tenant to the back."""
        tenant = self.current
        assert tenant is not None
        self._newcomer_is_next = not self._is_a_newcomers_turn
        self._end_newness(tenant)
        self._round.move_to_end(tenant)

    def remove(self, tenant: str) -> None:
        self._end_newness(tenant)
        del self._round[tenant]

    def keep_only(self, tenants: Collection[str]) -> None:
        for tenant in [tenant for tenant in self._round if tenant not in tenants]:
            self.remove(tenant)

    def _end_newness(self, tenant: str) -> None:
        if tenant in self._arrived_at:
            place = bisect_left(self._newcomers, (self._arrived_at.pop(tenant), tenant))
            del self._newcomers[place]


class _Level(NamedTuple):
    """What ranks the runs of a tenant's different agents. The highest goes first."""

    priority: int
    is_child: bool

    @classmethod
    def of(cls, run: QueuedRun) -> "_Level":
        return cls(run.priority, run.precedence == Precedence.CHILD)


class _AgentRotation:
    """The turns of one tenant's agents.

    Each level has turns of its own. Otherwise an agent that often has urgent runs or children would
    always have been served last, and its ordinary runs would starve.
    """

    def __init__(self) -> None:
        self._servings = 0
        self._last_served: dict[tuple[str, _Level], int] = {}

    def choose(self, heads: Iterable[QueuedRun]) -> QueuedRun:
        """Return which of the agents' first runs goes next, and count that as its agent's turn."""
        chosen = max(heads, key=self._rank)
        self._servings += 1
        self._last_served[chosen.agent, _Level.of(chosen)] = self._servings
        return chosen

    def _rank(self, run: QueuedRun) -> tuple[_Level, int, int]:
        level = _Level.of(run)
        return level, -self._last_served.get((run.agent, level), 0), -run.id


class Fronts:
    """The first runs of some tenants' queues, as they were just read.

    Each queue was read one run beyond `depth`. So up to `depth` of a tenant's runs can be taken in
    their true order, and if none is left then, the tenant has no more.
    """

    def __init__(self, tenants: Iterable[str], runs: Iterable[QueuedRun], depth: int) -> None:
        self.depth = depth
        self.by_tenant: dict[str, dict[str, deque[QueuedRun]]] = {tenant: {} for tenant in tenants}
        for run in sorted(runs, key=lambda run: (-run.priority, -run.precedence, run.id)):
            self.by_tenant[run.tenant].setdefault(run.agent, deque()).append(run)


class FairOrder:
    """One worker's memory of whose turn it is, among tenants and among each tenant's agents."""

    def __init__(self) -> None:
        self.tenants = TenantRotation()
        # Kept for a tenant that is at its limit, although that has no place in the rotation.
        self._agents: dict[str, _AgentRotation] = defaultdict(_AgentRotation)

    def keep_only(self, tenants: Collection[str]) -> None:
        """Forget every tenant but these."""
        self.tenants.keep_only(tenants)
        for tenant in [tenant for tenant in self._agents if tenant not in tenants]:
            del self._agents[tenant]

    def choose(self, fronts: Fronts, slots: int, room: Mapping[str, int]) -> list[QueuedRun]:
        """Take runs out of `fronts` for up to `slots` turns, or until more has to be read.

        `room` has, for each tenant with a limit, how many more runs it may start. A tenant that has
        no runs or no room left leaves the rotation.
        """
        chosen: list[QueuedRun] = []
        taken: Counter[str] = Counter()
        while len(chosen) < slots and (tenant := self.tenants.current) in fronts.by_tenant:
            assert tenant is not None
            queues = fronts.by_tenant[tenant]
            if queues and taken[tenant] != room.get(tenant):
                if taken[tenant] == fronts.depth:
                    break
                chosen.append(self._take_from(tenant, queues))
                taken[tenant] += 1
                self.tenants.pass_turn()
            if not queues or taken[tenant] == room.get(tenant):
                self.tenants.remove(tenant)
            if not queues:
                self._agents.pop(tenant, None)
        return chosen

    def _take_from(self, tenant: str, queues: dict[str, deque[QueuedRun]]) -> QueuedRun:
        run = self._agents[tenant].choose(queue[0] for queue in queues.values())
        queues[run.agent].popleft()
        if not queues[run.agent]:
            del queues[run.agent]
        return run
