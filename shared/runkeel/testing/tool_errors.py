"""The unexpected exceptions that a harness has seen."""

from typing import NamedTuple

from runkeel.core.run import Run
from runkeel.engine.observer import Observer
from runkeel.unexpected import Unexpected


class _Seen(NamedTuple):
    """An exception, and the runs that list it: its own, and those above that one."""

    tenant: str
    run_ids: set[str]
    raised: Unexpected


class ToolErrors(Observer):
    """Keeps each exception, through restarts of the harness's worker."""

    def __init__(self) -> None:
        self._seen: list[_Seen] = []
        self._already_raised = 0

    def raised(self, run: Run, raised: Unexpected) -> None:
        run_ids = {run.run_id, run.root_run_id, *([run.parent.run_id] if run.parent else [])}
        self._seen.append(_Seen(run.tenant, run_ids, raised))

    def of_run(self, tenant: str, run_id: str) -> list[Unexpected]:
        """Return those of a run and its children, oldest first."""
        return [
            each.raised for each in self._seen if each.tenant == tenant and run_id in each.run_ids
        ]

    def raise_first_new(self) -> None:
        """Raise the first since this was last called. The others are mostly its repeats."""
        new = self._seen[self._already_raised :]
        self._already_raised = len(self._seen)
        if new:
            raise new[0].raised.exception
