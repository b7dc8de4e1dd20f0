"""Making up for a time in which a worker was cut off from the database."""

from collections.abc import Collection

from runkeel.engine.lease import Lease
from runkeel.store import absences
from runkeel.store.database import Database


class Absence:
    """The part of the heartbeat that keeps an outage from being counted as a run's crash.

    Two things make a living owner's lease lapse. It could not renew the lease, or it never heard
    of it, because the answer to its claim was lost.
    """

    def __init__(self, worker: str) -> None:
        self._worker = worker
        self._unrenewed: set[Lease] = set()
        self._unheard_of: set[absences.Owned] = set()

    def note_failed_beat(self, held: Collection[Lease]) -> None:
        self._unrenewed.update(held)

    async def acquit_runs_taken_over(self, db: Database, held: Collection[Lease]) -> None:
        """Take back the crash that was counted against each run that was lost meanwhile."""
        self._unrenewed = {
            lease for lease in self._unrenewed if lease.lost or (lease in held and not lease.fresh)
        }
        lost = {lease for lease in self._unrenewed if lease.lost}
        if lost:
            async with db.write() as connection:
                locked = await absences.acquit(connection, {lease.row for lease in lost})
            self._unrenewed -= {lease for lease in lost if lease.row not in locked}

    async def give_back_lost_claims(self, db: Database, held: Collection[Lease]) -> None:
        """Queue the runs that are this worker's, and that it has not known of for two beats.

        The answer to a claim may only be late. The run's first commit is then refused, before
        anything has been done.
        """
        known = {(lease.row, lease.epoch) for lease in held}
        async with db.read() as connection:
            owned = await absences.owned_by(connection, self._worker)
        unheard_of = {run for run in owned if (run.row, run.epoch) not in known}
        for run in unheard_of & self._unheard_of:
            async with db.write() as connection:
                await absences.give_back(connection, run)
        self._unheard_of = unheard_of
