"""The flow of requests in a chaos run, spread so that it lasts as long as the faults do."""

import asyncio
import random
import time

from tests.support.workers import eventually

_REPEATED = 0.1  # The share of requests that is published again.
_MOST_RUNS_A_SECOND = 50
_MOST_OPEN_RUNS = 200
_TICK_SECONDS = 0.1
_FIRST_GUESS_OF_FAULT_SECONDS = 4


def pace(runs_left, faults_left, fault_seconds, seconds_since_last):
    """Return how many runs to submit in a second. `fault_seconds` is what each fault has taken.

    The pace falls while a fault lasts longer than usual, and one fault's share is kept back, so
    that work still flows during the last.
    """
    if not faults_left:
        return _MOST_RUNS_A_SECOND
    durations = [_FIRST_GUESS_OF_FAULT_SECONDS, *fault_seconds]
    usual = sum(durations) / len(durations)
    if seconds_since_last > usual:
        usual = (sum(durations) + seconds_since_last) / (len(durations) + 1)
    seconds_left = (faults_left + 1) * usual
    return min(runs_left / seconds_left, _MOST_RUNS_A_SECOND)


class Load:
    """Submits the plans in order, and repeats some requests."""

    def __init__(self, cluster, plans, fault_count, seed):
        self._cluster = cluster
        self._plans = plans
        self._fault_count = fault_count
        self._rng = random.Random(seed)
        self._fault_seconds = []
        self._last_fault_ended_at = time.monotonic()
        self._submitted = 0
        self._open = {}  # The plans that have no result yet, by run id.

    async def flow(self):
        """Return when every plan has been submitted."""
        due, last_tick = 1, time.monotonic()
        while self._submitted < len(self._plans):
            while due >= 1 and self._submitted < len(self._plans):
                self._submit_next()
                due -= 1
            await asyncio.sleep(_TICK_SECONDS)
            elapsed, last_tick = time.monotonic() - last_tick, time.monotonic()
            if not self._is_backed_up():
                runs_left = len(self._plans) - self._submitted
                faults_left = self._fault_count - len(self._fault_seconds)
                since_last = last_tick - self._last_fault_ended_at
                due += elapsed * pace(runs_left, faults_left, self._fault_seconds, since_last)

    @property
    def open_runs(self):
        return len(self._open)

    def note_fault(self, seconds):
        """Record that one more fault is over, and how long it took."""
        self._fault_seconds.append(seconds)
        self._last_fault_ended_at = time.monotonic()

    async def wait_for_its_share(self):
        """Hold the next fault back while the load is far behind, or it would outlast the faults."""
        share = len(self._plans) / (self._fault_count + 1)
        due = (len(self._fault_seconds) - 3) * share
        await eventually(lambda: self._submitted >= due, 600)

    def _submit_next(self):
        plan = self._plans[self._submitted]
        self._cluster.submit(plan)
        self._open[plan.id] = plan
        if self._rng.random() < _REPEATED:
            # The run that is asked for again is new, under way or long finished.
            age = self._rng.choice([0, 10, 500])
            self._cluster.submit(self._plans[max(self._submitted - age, 0)])
        self._submitted += 1

    def _is_backed_up(self):
        """Return whether to pause. A slow machine takes longer, and heaps up no queue.

        Runs that wait for a provider which is down do not count, since they are meant to pile up.
        """
        for run in self._open.keys() & self._cluster.finished:
            del self._open[run]
        # The runs of the other provider show how busy the workers are, where there is one.
        steady = [plan for plan in self._open.values() if plan.uses_steady_provider]
        if steady or self._cluster.provider.outage:
            return 2 * len(steady) > _MOST_OPEN_RUNS
        return len(self._open) > _MOST_OPEN_RUNS
