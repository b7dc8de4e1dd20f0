"""The three workers of a chaos run, and the operator who watches them."""

import asyncio
import time
import urllib.error
import urllib.request
from contextlib import suppress

WORKERS = 3
# How long the operator gives a worker to be ready again, once a fault has been mended.
READY_SECONDS = 60
_PROBE_SECONDS = 0.5


class Fleet:
    """Keeps a worker in each of three slots, and records each that needed a person.

    A worker that a fault kills or stops is replaced, as a supervisor would replace it. Any other
    restart goes into `restarts_by_hand`. `settings` has the worker's settings for each slot.
    """

    def __init__(self, cluster, settings, *, ready_seconds=READY_SECONDS):
        self._cluster = cluster
        self._settings = settings
        self._ready_seconds = ready_seconds
        self._unhealthy = {}  # What `/healthz` said when it failed, by worker.
        self.workers = [cluster.start_worker(**each) for each in settings]
        self.restarts_by_hand = []  # The reason for each.

    async def __aenter__(self):
        await self._cluster.wait_until_ready(*self.workers)
        self._watching = asyncio.create_task(self._watch_health())
        return self

    async def __aexit__(self, *_):
        self._watching.cancel()
        with suppress(asyncio.CancelledError):
            await self._watching

    def replace(self, slot):
        """Kill the worker in a slot if it still runs, and start another without waiting for it."""
        self.workers[slot].kill()
        self.workers[slot] = self._cluster.start_worker(**self._settings[slot])

    def restart_by_hand(self, slot, reason):
        self.restarts_by_hand.append(f"{self.workers[slot].name} {reason}")
        self.replace(slot)

    async def inspect(self):
        """Wait for each worker to be ready. Restart any that is not, or has failed `/healthz`."""
        for slot, worker in enumerate(self.workers):
            if problem := await self._problem_of(worker):
                self.restart_by_hand(slot, problem)
        # A worker is forgotten when a fault replaces it, but its failure still counts.
        for worker in self._unhealthy.keys() - set(self.workers):
            self.restarts_by_hand.append(f"{worker.name} {self._unhealthy.pop(worker)}")

    async def _problem_of(self, worker):
        deadline = time.monotonic() + self._ready_seconds
        while not await asyncio.to_thread(lambda: worker.ready):
            if not worker.running:
                return f"ended by itself, with status {worker.process.poll()}"
            if time.monotonic() > deadline:
                failure = await asyncio.to_thread(_failure_of, worker, "/readyz") or "was silent"
                return f"was not ready again after {self._ready_seconds} s, and {failure}"
            await asyncio.sleep(0.05)
        await self._probe(worker)
        return self._unhealthy.pop(worker, None)

    async def _watch_health(self):
        """Probe `/healthz` during the faults too, since Kubernetes restarts a worker for it."""
        while True:
            await asyncio.gather(*map(self._probe, self.workers))
            await asyncio.sleep(_PROBE_SECONDS)

    async def _probe(self, worker):
        failure = await asyncio.to_thread(_failure_of, worker, "/healthz")
        if failure and worker in self.workers:
            self._unhealthy[worker] = failure


def _failure_of(worker, path):
    """Return what one of the probes says if it fails, or `None`."""
    try:
        urllib.request.urlopen(f"{worker.url}{path}", timeout=2).close()
    except urllib.error.HTTPError as error:
        return f"failed {path} with {error.code}: {error.read().decode().strip()}"
    except OSError:
        pass  # It is starting, paused or killed. One that stays silent is never ready again.
    return None
