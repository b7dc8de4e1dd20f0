"""The faults of every chaos run. Each returns once what it broke is mended."""

import asyncio
import time
from collections import Counter
from contextlib import ExitStack
from typing import ClassVar, NamedTuple

from tests.crash.fleet import WORKERS
from tests.crash.provider import FAILURES
from tests.support.workers import eventually

# A run has moved on once a later owner has committed to it.
_STUCK = """
SELECT id FROM runkeel_runs r WHERE id = ANY(:ids) AND status = 'running' AND NOT EXISTS (
    SELECT FROM unnest(CAST(:ids AS int8[]), CAST(:epochs AS int4[])) held(id, epoch)
    JOIN runkeel_journal j ON j.run = held.id AND j.epoch > held.epoch WHERE held.id = r.id
)
"""
_LONGEST_WAIT_FOR_WORK_SECONDS = 3
# Another worker takes over after these. Left to chance, they would hardly ever find a stream.
_AIMED_AT_A_STREAM = ("kill", "pause")
_LONGEST_WAIT_FOR_A_STREAM_SECONDS = 15


class Kind(NamedTuple):
    """A kind of fault: its name in the figures, and how often it comes beside the others."""

    title: str
    share: int


class Faults:
    """Injects the faults in `KINDS`, each of which is a method of that name.

    A fault is given the slot of one worker, and returns something true if it hit work in flight.
    The first worker reaches both servers through `proxies`, so that it alone can be cut off.
    """

    KINDS: ClassVar = {
        "kill": Kind("SIGKILL of one worker", 7),
        "pause": Kind("SIGSTOP past the lease", 3),
        "terminate": Kind("SIGTERM", 3),
        "restart_database": Kind("Database restarts", 2),
        "restart_broker": Kind("Broker restarts", 2),
        "cut": Kind("Cut connections", 3),
        "fail_model": Kind("Model errors", 2),
        "partition": Kind("Partitions past the lease", 1),
        "kill_all": Kind("SIGKILL of every worker", 1),
        "kill_then_database": Kind("SIGKILL, then a database restart", 1),
    }

    def __init__(self, cluster, fleet, servers, proxies, rng):
        self._cluster = cluster
        self._fleet = fleet
        self._servers = servers
        self._proxies = proxies
        self._rng = rng
        self._lease = cluster.settings["lease_seconds"]
        self.injected = Counter()  # By kind.
        self.hit_work = Counter()  # By kind.
        self.recoveries = []  # Seconds from a kill until the last of its runs had moved on.

    @classmethod
    def schedule(cls, count, rng):
        """Return `count` kinds, shuffled. Every kind is chosen once before any is twice."""
        repeats = [name for name, kind in cls.KINDS.items() for _ in range(kind.share - 1)]
        one_round = [*cls.KINDS, *repeats]
        kinds = [one_round[number % len(one_round)] for number in range(count)]
        rng.shuffle(kinds)
        return kinds

    async def inject(self, kind, viewings):
        """Inject one fault and count it, then see that every worker is well again.

        `viewings` is what the reader of each stream has been shown, by run id.
        """
        slot = 0 if kind in ("cut", "partition") else self._rng.randrange(WORKERS)
        await asyncio.sleep(self._rng.uniform(0.3, 0.7))
        if kind in _AIMED_AT_A_STREAM:
            slot = await self._slot_in_mid_reply(viewings, otherwise=slot)
        await self._wait_for_work(slot)
        hit = await getattr(self, kind)(slot)
        self.injected[kind] += 1
        self.hit_work[kind] += bool(hit)
        await self._fleet.inspect()

    async def finish(self):
        """Return once nothing is broken any more."""

    async def kill(self, slot):
        began = time.monotonic()
        if held := await self._kill(slot):
            await self._wait_until_moved_on(held)
            self.recoveries.append(time.monotonic() - began)
        return held

    async def kill_all(self, _):
        for worker in self._fleet.workers:
            worker.kill()
        held = [run for slot in range(WORKERS) for run in await self._kill(slot)]
        await self._wait_until_moved_on(held)
        return held

    async def kill_then_database(self, slot):
        """The database goes down just as the takeover is due."""
        held = await self._kill(slot)
        await asyncio.sleep(self._lease * self._rng.uniform(0.8, 1.2))
        await self.restart_database(slot)
        await self._wait_until_moved_on(held)
        return held

    async def pause(self, slot):
        worker = self._fleet.workers[slot]
        worker.pause()
        held = await self._cluster.runs_held(worker)
        await asyncio.sleep(self._lease + self._rng.uniform(0, 1))
        worker.resume()
        return held

    async def terminate(self, slot):
        worker = self._fleet.workers[slot]
        held = await self._cluster.runs_held(worker)
        if status := await asyncio.to_thread(worker.stop):
            self._fleet.restart_by_hand(slot, f"did not stop cleanly, with status {status}")
        else:
            self._fleet.replace(slot)
        return held

    async def restart_database(self, _):
        return await self._restart(self._servers.database)

    async def restart_broker(self, _):
        return await self._restart(self._servers.broker)

    async def cut(self, slot):
        held = await self._cluster.runs_held(self._fleet.workers[slot])
        for _ in range(5):
            for proxy in self._proxies:
                proxy.cut()
            await asyncio.sleep(self._rng.uniform(0.05, 0.2))
        return held

    async def partition(self, slot):
        """Past the lease the worker runs on, and hears nothing from either server."""
        for proxy in self._proxies:
            proxy.freeze()
        held = await self._cluster.runs_held(self._fleet.workers[slot])
        await asyncio.sleep(self._lease + self._rng.uniform(0, 1))
        for proxy in self._proxies:
            proxy.restore()
        return held

    async def fail_model(self, _):
        """For half a second every call fails, at every provider."""
        providers = self._cluster.providers
        failed_before = sum(provider.failed for provider in providers)
        failure = self._rng.choice(FAILURES)
        for provider in providers:
            provider.failure = failure
        await asyncio.sleep(0.5)
        for provider in providers:
            provider.failure = None
        return sum(provider.failed for provider in providers) - failed_before

    async def _wait_for_work(self, slot):
        """Give a worker a moment to pick up a run, so that the fault does not find it idle."""
        deadline = time.monotonic() + _LONGEST_WAIT_FOR_WORK_SECONDS
        worker = self._fleet.workers[slot]
        while not await self._cluster.runs_held(worker) and time.monotonic() < deadline:
            await asyncio.sleep(0.03)

    async def _slot_in_mid_reply(self, viewings, *, otherwise):
        """Return the slot of a worker that is streaming an answer, if one soon is."""
        deadline = time.monotonic() + _LONGEST_WAIT_FOR_A_STREAM_SECONDS
        with ExitStack() as stack:
            for provider in self._cluster.providers:
                stack.enter_context(provider.streaming_slowly())
            while time.monotonic() < deadline:
                if all(viewing.has_ended for viewing in viewings.values()):
                    break
                for slot, worker in enumerate(self._fleet.workers):
                    held = {run.run_id for run in await self._cluster.runs_held(worker)}
                    if any(viewings[run].is_in_mid_reply for run in held & viewings.keys()):
                        return slot
                await asyncio.sleep(0.1)
        return otherwise

    async def _kill(self, slot):
        """Kill and replace a worker, and return the runs that it held."""
        worker = self._fleet.workers[slot]
        worker.kill()
        held = await self._cluster.runs_held(worker)
        self._fleet.replace(slot)
        return held

    async def _restart(self, server):
        held = await self._cluster.runs_held()
        await asyncio.to_thread(self._rng.choice([server.kill, server.stop]))
        await asyncio.sleep(self._rng.uniform(0, 0.5))
        await asyncio.to_thread(server.start)
        return held

    async def _wait_until_moved_on(self, held):
        """Wait until each of these runs has ended, or a later owner has committed to it."""
        values = {"ids": [run.id for run in held], "epochs": [run.epoch for run in held]}

        async def have_moved_on():
            await asyncio.sleep(0.03)
            return not await self._cluster.sql(_STUCK, **values)

        await eventually(have_moved_on)
