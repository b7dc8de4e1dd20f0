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
    """The first worker reaches both servers through `proxies`, which can fail it alone."""

    def __init__(self, rig, dice, postgres, broker, proxies):
        self._rig, self._dice, self._proxies = rig, dice, proxies
        self._postgres, self._broker = postgres, broker
        self._lease = rig.settings["lease_seconds"]
        self.fleet = [self._start(slot) for slot in range(WORKERS)]
        self.struck, self.hit = Counter(), Counter()
        self.recoveries = []  # Seconds from a kill until the last of its runs had moved on.
        self.surprises = []  # Workers that ended unasked, or did not stop cleanly.

    async def strike(self, kind):
        hit = await getattr(self, kind)(self._dice.randrange(WORKERS))
        self.struck[kind] += 1
        self.hit[kind] += bool(hit)
        for slot, worker in enumerate(self.fleet):
            if not worker.running:
                self.surprises.append(f"a worker ended: {worker.log.read_text()[-1000:]}")
                self.fleet[slot] = self._start(slot)
        await self._rig.ready(*self.fleet)

    async def kill(self, slot):
        began = time.monotonic()
        if held := await self._kill(slot):
            await self._moved_on(held)
            self.recoveries.append(time.monotonic() - began)
        return held

    async def kill_all(self, _):
        for worker in self.fleet:
            worker.kill()
        held = [run for slot in range(WORKERS) for run in await self._kill(slot)]
        await self._moved_on(held)
        return held

    async def kill_then_database(self, slot):
        """The database goes down just as the takeover is due."""
        held = await self._kill(slot)
        await asyncio.sleep(self._lease * self._dice.uniform(0.8, 1.2))
        await self.restart_database(slot)
        await self._moved_on(held)
        return held

    async def pause(self, slot):
        worker = self.fleet[slot]
        worker.pause()
        held = await self._rig.held(worker)
        await asyncio.sleep(self._lease + self._dice.uniform(0, 1))
        worker.resume()
        return held

    async def terminate(self, slot):
        worker = self.fleet[slot]
        held = await self._rig.held(worker)
        if await asyncio.to_thread(worker.stop) != 0:
            self.surprises.append(
                f"a worker did not stop cleanly: {worker.log.read_text()[-1000:]}"
            )
        self.fleet[slot] = self._start(slot)
        return held

    async def restart_database(self, _):
        return await self._restart(self._postgres)

    async def restart_broker(self, _):
        return await self._restart(self._broker)

    async def cut(self, _):
        held = await self._rig.held(self.fleet[0])
        for _ in range(5):
            for proxy in self._proxies.values():
                proxy.cut()
            await asyncio.sleep(self._dice.uniform(0.05, 0.2))
        return held

    async def partition(self, _):
        """Past the lease the worker runs on, and hears nothing from either server."""
        for proxy in self._proxies.values():
            proxy.freeze()
        held = await self._rig.held(self.fleet[0])
        await asyncio.sleep(self._lease + self._dice.uniform(0, 1))
        for proxy in self._proxies.values():
            proxy.restore()
        return held

    async def fail_model(self, _):
        provider, before = self._rig.provider, self._rig.provider.failed
        provider.failure = self._dice.choice(FAILURES)
        await asyncio.sleep(0.5)
        provider.failure = None
        return provider.failed - before

    def _start(self, slot):
        urls = {name: proxy.url for name, proxy in self._proxies.items() if slot == 0}
        return self._rig.start(**urls)

    async def _kill(self, slot):
        worker = self.fleet[slot]
        worker.kill()
        held = await self._rig.held(worker)
        self.fleet[slot] = self._start(slot)
        return held

    async def _restart(self, server):
        held = await self._rig.held()
        await asyncio.to_thread(self._dice.choice([server.kill, server.stop]))
        await asyncio.sleep(self._dice.uniform(0, 0.5))
        await asyncio.to_thread(server.start)
        return held

    async def _moved_on(self, held):
        values = {"ids": [run.id for run in held], "epochs": [run.epoch for run in held]}

        async def moved():
            await asyncio.sleep(0.03)
            return not await self._rig.sql(_STUCK, **values)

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


def schedule(count, dice):
    """Every kind comes once before any comes twice."""
    rest = [kind for kind, (_, share) in KINDS.items() for _ in range(share - 1)]
    kinds = ([*KINDS, *rest] * (count // len(KINDS) + 1))[:count]
    dice.shuffle(kinds)
    return kinds
