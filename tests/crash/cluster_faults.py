"""The faults that the cluster form adds: failovers, a full database and providers that are down."""

import asyncio
import time
from contextlib import suppress
from typing import ClassVar

import asyncpg

from tests.crash.faults import Faults, Kind
from tests.crash.fleet import WORKERS

OUTAGE_SECONDS = 60
# A worker that has not found the new primary by now is taken to be stuck on the old one.
STUCK_SECONDS = 60
_OUTAGES = ("provider_unavailable", "provider_refuses", "provider_hangs")

_END_HALF_OF_THE_CONNECTIONS = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE backend_type = 'client backend' AND application_name <> 'hog' AND random() < 0.5
"""


class ClusterFaults(Faults):
    """The faults for a `PostgresPair` and a `NatsCluster`.

    An outage of the provider, unlike any other fault, goes on while the next faults are injected.
    """

    # The shares add up to a hundred.
    KINDS: ClassVar = {
        **{name: Kind(kind.title, 3 * kind.share) for name, kind in Faults.KINDS.items()},
        "fail_over": Kind("Promotions after a SIGKILL of the primary", 3),
        "demote": Kind("Promotions that leave the old primary read-only", 2),
        "freeze": Kind("Promotions that leave the old primary silent", 2),
        "switch_over": Kind("Promotions after the old primary is back, read-only", 2),
        "kill_leader": Kind("SIGKILL of a NATS leader", 8),
        "exhaust_connections": Kind("Exhausted connections", 5),
        "provider_unavailable": Kind("Provider outages: 503", 1),
        "provider_refuses": Kind("Provider outages: refused connections", 1),
        "provider_hangs": Kind("Provider outages: no reply", 1),
    }

    def __init__(self, *arguments, outage_seconds=OUTAGE_SECONDS, stuck_seconds=STUCK_SECONDS):
        super().__init__(*arguments)
        self._pair = self._servers.database
        self._nats = self._servers.broker
        self._stuck_seconds = stuck_seconds
        self._outage = None  # The task that ends the latest one.
        self.outage_seconds = outage_seconds
        self.moves = []  # Seconds from a promotion until a worker had claimed a run there.

    @classmethod
    def schedule(cls, count, rng):
        """Return `count` kinds, shuffled, but with the outages evenly apart."""
        shuffled = super().schedule(count, rng)
        outages = [kind for kind in shuffled if kind in _OUTAGES]
        kinds = [kind for kind in shuffled if kind not in _OUTAGES]
        for number, outage in enumerate(outages):
            kinds.insert(count * (4 * number + 1) // (4 * len(outages)), outage)
        return kinds

    async def finish(self):
        if self._outage:
            await self._outage

    async def restart_database(self, _):
        held = await self._restart(self._pair.primary)
        await asyncio.to_thread(self._pair.wait_for_standby)
        return held

    async def restart_broker(self, _):
        node = self._rng.choice(self._nats.nodes)
        held = await self._restart(node)
        await asyncio.to_thread(self._nats.revive, node)
        return held

    async def fail_over(self, _):
        """The primary dies, and comes back read-only while the workers look for the new one."""
        held = await self._promote(self._pair.fail_over)
        await asyncio.gather(self._time_the_moves(), asyncio.to_thread(self._pair.rejoin))
        return held

    async def demote(self, _):
        """The old primary keeps its connections, so each worker has to leave it by itself."""
        held = await self._promote(self._pair.demote_in_place)
        await self._time_the_moves()
        await asyncio.to_thread(self._pair.rejoin)
        return held

    async def freeze(self, _):
        """The old primary hangs, so no error tells a worker to look for another."""
        held = await self._promote(self._pair.freeze_and_promote)
        await self._time_the_moves()
        await asyncio.to_thread(self._pair.rejoin)
        return held

    async def switch_over(self, _):
        """The workers reconnect while both servers are read-only."""
        seconds = self._rng.uniform(0.5, 2)
        held = await self._promote(lambda: self._pair.switch_over(read_only_seconds=seconds))
        await self._time_the_moves()
        return held

    async def kill_leader(self, _):
        """Kill the leader of each thing in turn. It stays down until another has taken over."""
        prefix = self._cluster.settings["namespace"].upper()
        searches = [
            lambda: self._nats.stream_leader(f"{prefix}_COMMANDS"),
            lambda: self._nats.stream_leader(f"{prefix}_EVENTS"),
            lambda: self._nats.consumer_leader(f"{prefix}_COMMANDS", "workers"),
            self._nats.leader,
        ]
        find_leader = searches[self.injected["kill_leader"] % len(searches)]
        node = await asyncio.to_thread(find_leader)
        await asyncio.to_thread(node.kill)
        held = await self._cluster.runs_held()
        await asyncio.to_thread(find_leader)
        await asyncio.sleep(self._rng.uniform(0.5, 1.5))
        await asyncio.to_thread(self._nats.revive, node)
        return held

    async def exhaust_connections(self, _):
        """Another program takes every free connection, and half of those that are in use.

        It keeps them for twice the lease or more, and takes each one that comes free.
        """
        held = await self._cluster.runs_held()
        taken = []

        async def take_all_that_are_free():
            with suppress(asyncpg.TooManyConnectionsError):
                while True:
                    name = {"application_name": "hog"}
                    url = self._pair.primary.url
                    taken.append(await asyncpg.connect(url, ssl=False, server_settings=name))

        try:
            while not taken:
                await take_all_that_are_free()
            await taken[0].execute(_END_HALF_OF_THE_CONNECTIONS)
            until = time.monotonic() + self._lease * self._rng.uniform(2, 3)
            while time.monotonic() < until:
                await take_all_that_are_free()
                await asyncio.sleep(0.05)
        finally:
            for connection in taken:
                connection.terminate()
        return held

    async def provider_unavailable(self, _):
        return await self._begin_outage("unavailable")

    async def provider_refuses(self, _):
        return await self._begin_outage("refuses")

    async def provider_hangs(self, _):
        return await self._begin_outage("hangs")

    async def _begin_outage(self, outage):
        provider = self._cluster.provider

        async def end_later():
            await asyncio.sleep(self.outage_seconds)
            await asyncio.to_thread(provider.end_outage)

        await self.finish()
        await asyncio.to_thread(provider.begin_outage, outage)
        self._outage = asyncio.create_task(end_later())
        return await self._cluster.runs_held()

    async def _promote(self, promotion):
        held = await self._cluster.runs_held()
        await asyncio.to_thread(promotion)
        await self._cluster.read_from(self._pair.primary.url)
        return held

    async def _time_the_moves(self):
        """Measure how long after the promotion each worker claims a run on the new primary.

        Neither `/readyz` nor a renewed lease would prove that all of its connections have moved.
        """
        claimed_before = set(await self._cluster.runs_held())
        waiting = set(range(WORKERS))
        while waiting:
            for slot in sorted(waiting):
                claimed = set(await self._cluster.runs_held(self._fleet.workers[slot]))
                seconds = time.monotonic() - self._pair.promoted_at
                has_moved = bool(claimed - claimed_before)
                if has_moved or seconds > self._stuck_seconds:
                    self.moves.append(seconds)
                    waiting.remove(slot)
                    if not has_moved:
                        self._fleet.restart_by_hand(slot, "never worked on the new primary")
            await asyncio.sleep(0.05)
