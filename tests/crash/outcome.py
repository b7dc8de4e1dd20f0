"""How a chaos run ended: the checker's verdict on the runs, and the verdict on the workers."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tests.crash.checker import CHECKS, Evidence, violations
from tests.crash.cluster_faults import ClusterFaults
from tests.crash.faults import Faults
from tests.crash.fleet import Fleet

MOVE_SECONDS = 15
RESTARTS_BY_HAND = "Workers restarted by hand"
SLOW_MOVES = f"Moves to a new primary that took over {MOVE_SECONDS} s"


@dataclass
class Outcome:
    """What a chaos run saw, what was wrong with it, and how long it took."""

    evidence: Evidence
    faults: Faults
    fleet: Fleet
    seconds: float
    logs: Path | None = None  # Where they are kept, if they are.

    @cached_property
    def zeros(self):
        """The cases of each count that has to be zero, by its title."""
        found = violations(self.evidence)
        zeros = {title: found.get(title, []) for title in CHECKS}
        zeros[RESTARTS_BY_HAND] = self.fleet.restarts_by_hand
        if isinstance(self.faults, ClusterFaults):
            zeros[SLOW_MOVES] = _longer_than(MOVE_SECONDS, self.faults.moves)
        return zeros

    @property
    def problems(self):
        """The counts that are not zero."""
        return {title: cases for title, cases in self.zeros.items() if cases}

    def late_recoveries(self, form):
        """Return the recoveries that broke the form's bound, as `problems` would list them.

        They are apart from it because the bound is tight, and holds only on a quiet machine.
        """
        bound = form.recovery_seconds
        late = _longer_than(bound, self.faults.recoveries) if bound else []
        return {f"Recoveries that took over {bound} s": late} if late else {}


def _longer_than(bound, durations):
    return [f"{seconds:.1f} s" for seconds in durations if seconds > bound]
