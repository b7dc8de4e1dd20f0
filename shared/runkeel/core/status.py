"""The statuses of a run, and the moves between them."""

# "expected" is the row that holds a `cancel` which overtook its `run`. Users never see it.
TRANSITIONS = {
    "expected": {"queued"},
    "queued": {"running"},
    "running": {"running", "queued", "waiting", "completed", "failed", "cancelled"},
    "waiting": {"queued"},
    "completed": set(),
    "failed": set(),
    "cancelled": set(),
}

FINISHED = tuple(status for status, onward in TRANSITIONS.items() if not onward)
OPEN = ("queued", "running", "waiting")
