"""One worker's hold on one run."""

import time
from dataclasses import dataclass, field

from runkeel.core.entries import RunRequested
from runkeel.engine.interruptions import Interrupted, Interruptible, WorkInProgress
from runkeel.store.rows import ClaimedRun


class Lost(BaseException):
    """Another worker has claimed the run. Not an `Exception`, so no broad handler swallows it."""


@dataclass(eq=False, slots=True)
class Lease:
    """What a worker knows of its claim on a run.

    The executor appends with the `epoch`, `position` and `signals` that it finds here. The
    heartbeat extends `good_until`, and reports here that the run was cancelled or lost.
    """

    row: int
    epoch: int
    position: int  # Of the next page of the journal.
    good_until: float  # On the monotonic clock, and never later than the database's own view.
    signals: int = 0  # The run's count of signals, as far as the owner knows.
    crashes: int = 0  # A `Suspicion`.
    taken_over: bool = False  # Whether the run was claimed because another lease had lapsed.
    only_to_expire: bool = False  # Its agent is not served here, and a wait of it has run out.
    requested: RunRequested | None = None  # The whole journal of a run that was claimed at intake.
    lost: bool = False
    signalled: bool = False  # Whether there may be a signal that the owner has not read.
    cancel_seen: bool = False
    work: WorkInProgress = field(default_factory=WorkInProgress)

    @classmethod
    def for_claim(
        cls, run: ClaimedRun, good_until: float, *, taken_over: bool, only_to_expire: bool = False
    ) -> "Lease":
        """Return the lease on a run that has just been claimed."""
        return cls(
            row=run.id,
            epoch=run.epoch,
            position=run.position,
            good_until=good_until,
            signals=run.signals,
            crashes=run.crashes,
            taken_over=taken_over,
            only_to_expire=only_to_expire,
        )

    @property
    def fresh(self) -> bool:
        """Whether the lease is sure not to have lapsed."""
        return time.monotonic() < self.good_until

    def cancel(self) -> None:
        """Tell the owner, once, that the run was cancelled and has a signal which says so."""
        if not self.cancel_seen:
            self.cancel_seen = True
            self.signalled = True
            self.work.interrupt()

    def lose(self) -> None:
        """Tell the owner that the run is no longer its own."""
        self.lost = True
        self.work.interrupt()

    def interruptible(self, seconds: float | None) -> Interruptible:
        """Guard work that is safe to abandon.

        Raise `Interrupted` as soon as the run is cancelled or lost, and `TimeoutError` after
        `seconds`.
        """
        cancel_is_unread = self.cancel_seen and self.signalled
        if self.lost or cancel_is_unread:
            raise Interrupted
        return Interruptible(self.work, seconds)
