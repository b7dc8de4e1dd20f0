"""The faults of a chaos run. Each returns once what it broke is mended."""

import asyncio
import time
from collections import Counter

from tests.crash.provider import FAILURES
from tests.support.workers import eventually

WORKERS = 3
# A run has moved on once a later owner has committed to it.
_STUCK = """
SELECT id FROM runkeel_runs r WHERE id = ANY(:ids) AND status = 'running' AND NOT EXISTS (
    SELECT FROM unnest(CAST(:ids AS int8[]), CAST(:epochs AS int4[])) held(id, epoch)
    JOIN runkeel_journal j ON j.run = held.id AND j.epoch > held.epoch WHERE held.id = r.id
)
"""


class Faults:
    """Keeps three workers running, and injects the faults in `KINDS`, each a method of that name.

    A fault is given the slot of one worker, and returns something true if it hit work in flight.
    The first worker reaches both servers through `proxies`, so that it alone can be cut off.
    """

    def __init__(self, cluster, rng, postgres, broker, proxies):
        self._cluster, self._rng, self._proxies = cluster, rng, proxies
        self._postgres, self._broker = postgres, broker
        self._lease = cluster.settings["lease_seconds"]
        self.workers = [self._start(slot) for slot in range(WORKERS)]
        self.injected, self.hit_work = Counter(), Counter()
        self.recoveries = []  # Seconds from a kill until the last of its runs had moved on.
        self.worker_failures = []  # Workers that ended unasked, or did not stop cleanly.

    async def inject(self, kind):
        """Inject one fault and count it, then replace any worker that ended by itself."""
        hit = await getattr(self, kind)(self._rng.randrange(WORKERS))
        self.injected[kind] += 1
        self.hit_work[kind] += bool(hit)
        for slot, worker in enumerate(self.workers):
            if not worker.running:
                self.worker_failures.append(f"a worker ended: {worker.log.read_text()[-1000:]}")
                self.workers[slot] = self._start(slot)
        await self._cluster.wait_until_ready(*self.workers)

    async def kill(self, slot):
        began = time.monotonic()
        if held := await self._kill(slot):
            await self._moved_on(held)
            self.recoveries.append(time.monotonic() - began)
        return held

    async def kill_all(self, _):
        for worker in self.workers:
            worker.kill()
        held = [run for slot in range(WORKERS) for run in await self._kill(slot)]
        await self._moved_on(held)
        return held

    async def kill_then_database(self, slot):
        """The database goes down just as the takeover is due."""
        held = await self._kill(slot)
        await asyncio.sleep(self._lease * self._rng.uniform(0.8, 1.2))
        await self.restart_database(slot)
        await self._moved_on(held)
        return held

    async def pause(self, slot):
        worker = self.workers[slot]
        worker.pause()
        held = await self._cluster.runs_held(worker)
        await asyncio.sleep(self._lease + self._rng.uniform(0, 1))
        worker.resume()
        return held

    async def terminate(self, slot):
        worker = self.workers[slot]
        held = await self._cluster.runs_held(worker)
        if await asyncio.to_thread(worker.stop) != 0:
            self.worker_failures.append(
                f"a worker did not stop cleanly: {worker.log.read_text()[-1000:]}"
            )
        self.workers[slot] = self._start(slot)
        return held

    async def restart_database(self, _):
        return await self._restart(self._postgres)

    async def restart_broker(self, _):
        return await self._restart(self._broker)

    async def cut(self, _):
        held = await self._cluster.runs_held(self.workers[0])
        for _ in range(5):
            for proxy in self._proxies.values():
                proxy.cut()
            await asyncio.sleep(self._rng.uniform(0.05, 0.2))
        return held

    async def partition(self, _):
        """Past the lease the worker runs on, and hears nothing from either server."""
        for proxy in self._proxies.values():
            proxy.freeze()
        held = await self._cluster.runs_held(self.workers[0])
        await asyncio.sleep(self._lease + self._rng.uniform(0, 1))
        for proxy in self._proxies.values():
            proxy.restore()
        return held

    async def fail_model(self, _):
        provider, before = self._cluster.provider, self._cluster.provider.failed
        provider.failure = self._rng.choice(FAILURES)
        await asyncio.sleep(0.5)
        provider.failure = None
        return provider.failed - before

    def _start(self, slot):
        urls = {name: proxy.url for name, proxy in self._proxies.items() if slot == 0}
        return self._cluster.start_worker(**urls)

    async def _kill(self, slot):
        worker = self.workers[slot]
        worker.kill()
        held = await self._cluster.runs_held(worker)
        self.workers[slot] = self._start(slot)
        return held

    async def _restart(self, server):
        held = await self._cluster.runs_held()
        await asyncio.to_thread(self._rng.choice([server.kill, server.stop]))
        await asyncio.sleep(self._rng.uniform(0, 0.5))
        await asyncio.to_thread(server.start)
        return held

    async def _moved_on(self, held):
        """Wait until each of these runs has ended, or a later owner has committed to it."""
        values = {"ids": [run.id for run in held], "epochs": [run.epoch for run in held]}

        async def moved():
            await asyncio.sleep(0.03)
            return not await self._cluster.sql(_STUCK, **values)

        await eventually(moved)


# Each kind, with its name in the figures and its share of every twenty-five faults.
KINDS = {
    "kill": ("SIGKILL of one worker", 7),
    "pause": ("SIGSTOP past the lease", 3),
    "terminate": ("SIGTERM", 3),
    "restart_database": ("Database restarts", 2),
    "restart_broker": ("Broker restarts", 2),
    "cut": ("Cut connections", 3),
    "fail_model": ("Model errors", 2),
    "partition": ("Partitions past the lease", 1),
    "kill_all": ("SIGKILL of every worker", 1),
    "kill_then_database": ("SIGKILL, then a database restart", 1),
}


def schedule(count, rng):
    """Return `count` kinds of fault, shuffled. Every kind is chosen once before any is twice."""
    rest = [kind for kind, (_, share) in KINDS.items() for _ in range(share - 1)]
    kinds = ([*KINDS, *rest] * (count // len(KINDS) + 1))[:count]
    rng.shuffle(kinds)
    return kinds
