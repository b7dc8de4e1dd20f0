"""The order in which queued runs get slots, with no database."""

import math
import random
from collections import Counter
from itertools import count

import pytest

from runkeel.core.precedence import Precedence
from runkeel.engine.worker.fairness import FairOrder, Fronts
from runkeel.store.rows import QueuedRun


class Queues:
    """Queued runs, and one worker that takes them as `QueueClaimer` does."""

    def __init__(self):
        self.order = FairOrder()
        self.runs: dict[str, list[QueuedRun]] = {}
        self._rows = count(1)

    def add(self, tenant, agent="agent", *, priority=0, precedence=Precedence.NEW, runs=1):
        for _ in range(runs):
            run = QueuedRun(next(self._rows), tenant, agent, priority, precedence)
            self.runs.setdefault(tenant, []).append(run)
            self.order.tenants.add(tenant, arrived_at=run.id)

    def take(self, slots, room=None):
        taken = []
        while len(taken) < slots and self.order.tenants:
            free = slots - len(taken)
            tenants = self.order.tenants.upcoming(free)
            depth = math.ceil(free / len(tenants))
            read = [run for tenant in tenants for run in self._fronts(tenant, depth + 1)]
            for run in self.order.choose(Fronts(tenants, read, depth), free, room or {}):
                self.runs[run.tenant].remove(run)
                taken.append(run)
        return taken

    def _fronts(self, tenant, depth):
        seen = Counter()
        for run in sorted(self.runs[tenant], key=lambda r: (-r.priority, -r.precedence, r.id)):
            seen[run.agent] += 1
            if seen[run.agent] <= depth:
                yield run


def random_queues(seed):
    rng, queues = random.Random(seed), Queues()
    for _ in range(rng.randint(1, 40)):
        queues.add(
            f"tenant-{rng.randrange(6)}",
            rng.choice("abc"),
            priority=rng.choice([0, 0, 5, -5]),
            precedence=rng.choice(list(Precedence)),
            runs=rng.choice([1, 1, 6]),
        )
    return queues


@pytest.mark.parametrize("seed", range(20))
def test_every_run_is_taken_once_and_in_one_order_however_the_slots_come_free(seed):
    one_by_one, in_groups = random_queues(seed), random_queues(seed)
    everything = [run for runs in one_by_one.runs.values() for run in runs]
    rng = random.Random(seed)

    order = [run for _ in everything for run in one_by_one.take(1)]

    assert sorted(order, key=lambda run: run.id) == sorted(everything, key=lambda run: run.id)
    assert [run for _ in everything for run in in_groups.take(rng.randint(1, 9))] == order


@pytest.mark.parametrize("seed", range(20))
def test_no_run_passes_a_more_urgent_one_and_no_tenant_gets_far_ahead(seed):
    queues = random_queues(seed)
    turns = Counter()
    while taken := queues.take(1):
        [run] = taken
        left = [
            (each.priority, each.precedence == Precedence.CHILD) for each in queues.runs[run.tenant]
        ]
        assert all((run.priority, run.precedence == Precedence.CHILD) >= each for each in left)
        turns[run.tenant] += 1
        still_queued = [turns[tenant] for tenant, runs in queues.runs.items() if runs]
        assert turns[run.tenant] - min(still_queued, default=turns[run.tenant]) <= 2


def test_a_new_tenant_is_first_or_second_among_thousands_that_have_had_no_turn():
    queues = Queues()
    for number in range(3000):
        queues.add(f"tenant-{number}", runs=2)
    for number in range(4):
        queues.take(number)
        queues.add(f"new-{number}")
        assert f"new-{number}" in [run.tenant for run in queues.take(2)]


def test_a_stream_of_new_tenants_gets_only_every_second_turn():
    queues = Queues()
    for number in range(10):
        queues.add(f"old-{number}", runs=3)
    served = set()
    for number in range(20):
        queues.add(f"new-{number}")
        served |= {run.tenant for run in queues.take(1)}
    assert served >= {f"old-{number}" for number in range(10)}


def test_an_agent_whose_children_keep_coming_still_has_turns_for_its_own_runs():
    queues = Queues()
    queues.add("tenant", "boss", runs=20)
    queues.add("tenant", "clerk", runs=20)
    started = Counter()
    for _ in range(30):
        [run] = queues.take(1)
        started[run.agent, run.precedence] += 1
        if run.agent == "boss":
            queues.add("tenant", "clerk", precedence=Precedence.CHILD)
    assert list(started.values()) == [10, 10, 10]


def test_the_agents_of_a_tenant_that_is_always_at_its_limit_take_turns():
    queues = Queues()
    queues.add("tenant", "a", runs=5)
    queues.add("tenant", "b", runs=5)
    agents = []
    for _ in range(4):
        agents += [run.agent for run in queues.take(8, room={"tenant": 1})]
        queues.order.tenants.add("tenant", arrived_at=None)
    assert agents == ["a", "b", "a", "b"]
