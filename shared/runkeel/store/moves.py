"""The changes of status that the store's statements make.

A statement that sets a status takes its guard and its new value from one `Move`, and a `Move` that
`runkeel.core.status.TRANSITIONS` does not list cannot be made. The two statements whose status the
caller chooses, `journal.append` and `runs.create`, check it against the table each time.
"""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, case, literal_column

from runkeel.core.precedence import Precedence
from runkeel.core.status import Status, require_move
from runkeel.store.clock import NOW
from runkeel.store.tables import runs


def has_status(status: Status) -> ColumnElement[bool]:
    """Return a condition with the status written out.

    A prepared statement cannot use a partial index if the status is a parameter.
    """
    return runs.c.status == literal_column(f"'{status}'")


@dataclass(frozen=True, slots=True)
class Move:
    """A change of status that the table allows."""

    source: Status
    target: Status

    def __post_init__(self) -> None:
        require_move(self.source, self.target)

    @property
    def guard(self) -> ColumnElement[bool]:
        """The condition that selects only runs which can make this move."""
        return has_status(self.source)


CLAIM = Move(Status.QUEUED, Status.RUNNING)
TAKE_OVER = Move(Status.RUNNING, Status.RUNNING)
GIVE_BACK = Move(Status.RUNNING, Status.QUEUED)
WAKE = Move(Status.WAITING, Status.QUEUED)

# What giving a run back sets in its row. The new epoch fences off the appends of its last owner.
GIVEN_BACK = {"status": GIVE_BACK.target, "wake_at": NOW, "epoch": runs.c.epoch + 1}

# A run that waited before its first step, as for its `not_before`, is still new work. This is
# stored, since an index that named `steps` would have to be written at every step of every run.
PRECEDENCE_AFTER_WAKE = case(
    (
        WAKE.guard & (runs.c.precedence == Precedence.NEW.value) & (runs.c.steps > 0),
        Precedence.RESUMED.value,
    ),
    else_=runs.c.precedence,
)

# Only a run's owner appends to its journal, and only a running run has an owner.
APPEND_SOURCE = Status.RUNNING
