"""The statuses of a run, and the moves between them.

The store enforces the table: see `runkeel.store.moves`.
"""

from collections.abc import Mapping
from enum import StrEnum


class Status(StrEnum):
    """Where a run stands."""

    # Not a run yet, but the row that keeps a `cancel` which overtook its `run`. Users never see
    # it, and it never moves: it is deleted when the run arrives or the cancel expires.
    EXPECTED = "expected"
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


OPEN = (Status.QUEUED, Status.RUNNING, Status.WAITING)
FINISHED = (Status.COMPLETED, Status.FAILED, Status.CANCELLED)

# What a new run may be. It is running from the start if intake claims it in the same commit.
INITIAL = (Status.QUEUED, Status.RUNNING)

TRANSITIONS: Mapping[Status, frozenset[Status]] = {
    Status.EXPECTED: frozenset(),
    Status.QUEUED: frozenset({Status.RUNNING}),
    # To running: another commit, or a takeover. To queued: a draining worker gives the run back.
    Status.RUNNING: frozenset({Status.RUNNING, Status.QUEUED, Status.WAITING, *FINISHED}),
    Status.WAITING: frozenset({Status.QUEUED}),
    Status.COMPLETED: frozenset(),
    Status.FAILED: frozenset(),
    Status.CANCELLED: frozenset(),
}


class IllegalMove(Exception):
    """A change of status that the table does not allow. It is always a fault in runkeel."""


def require_move(source: Status, target: Status) -> None:
    """Raise `IllegalMove` unless a run may go from `source` to `target`."""
    if target not in TRANSITIONS[source]:
        raise IllegalMove(f"a run cannot go from {source} to {target}")


def require_initial(status: Status) -> None:
    """Raise `IllegalMove` unless a run may be created with this status."""
    if status not in INITIAL:
        raise IllegalMove(f"a run cannot begin as {status}")
